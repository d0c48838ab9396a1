"""A lever that uses existing effects needs only its class and a line in the registry."""

import json
import subprocess
import sys

from tests.advice.sessions import transcript

WITH_A_NEW_LEVER = '''
from cgtui.engine.components.contract import Gate, SwitchGroup
from cgtui.engine.levers.contract import Lever, Moment
from cgtui.engine.levers.registry import LEVERS
from cgtui.model.session.levers import Effect

TOO_EARLY = Gate("too_early", "The thread is short.")


class LongThreads(Lever):
    """Gives a long thread the 1h cache."""

    name = "long_threads"
    group = SwitchGroup.CACHE
    title = "1h cache for long threads"
    tradeoff = "Writes cost more."
    gates = (TOO_EARLY,)
    moment = Moment.REQUEST
    turned_on_by = {("long_after",): 2}

    long_after: int | None = None

    def decide(self, situation):
        return Effect(ttl="1h") if situation.state.turns >= self.long_after else TOO_EARLY()


LEVERS[LongThreads.name] = LongThreads

from cgtui.cli import main

main()
'''


def test_a_new_lever_is_priced_recommended_and_saved(home, tmp_path):
    def run(*arguments):
        command = [sys.executable, "-c", WITH_A_NEW_LEVER, *arguments, history, "--json"]
        return json.loads(subprocess.check_output(command))

    history = transcript(tmp_path, turns=12, by=2000, pauses=range(2, 12), pause=3000, noisy=0)
    advised = run("advise", "--apply", "--yes")
    [advice] = (each for each in advised["advice"] if each["lever"] == "long_threads")
    assert (advised["applied"], home.config_file.read_text().splitlines()[-1]) == (
        "long_threads",
        "long_after: 2",
    )
    [arm] = run("replay", "--config", home.config_file)["arms"]
    assert arm["saved_usd"] == advice["saved_usd"] > 0
