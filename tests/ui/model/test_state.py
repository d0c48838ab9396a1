import subprocess
import sys

import grimp

from cgtui.paths import Home
from cgtui.ui.model.block import Tab
from cgtui.ui.model.config import ConfigSource
from cgtui.ui.model.feeds import SessionFeed
from cgtui.ui.model.finding import Place
from cgtui.ui.model.state import InspectorState
from tests.history.scribe import chat


async def test_a_watcher_reacts_only_when_what_it_reads_has_changed(home, tmp_path):
    feed = SessionFeed(Home.locate(), chat("s1", "m1", "m2").save(tmp_path / "s1.jsonl"))
    state, seen = InspectorState(feed, ConfigSource(home), print), []
    await anext(state.follow())
    state.watch(lambda: seen.append(state.view.selected), lambda: state.turn_stamp)
    state.publish()
    state.show_tab(Tab.RAW)
    state.go_to(Place(1))
    state.tick()
    assert seen == [0, 1]


def test_the_last_good_config_applies_while_the_file_is_wrong(home):
    home.create()
    source = ConfigSource(home, preset="max")
    good = source.latest()
    home.config_file.write_text("mode: [")
    assert source.latest() == good and good.sweep.cold


def test_the_state_needs_no_textual():
    code = "import sys, cgtui.ui.model.state; sys.exit('textual' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_no_module_of_the_app_imports_itself_through_others():
    graph = grimp.build_graph("cgtui", cache_dir=None)
    imports = (
        (one, other)
        for one in graph.find_descendants("cgtui.ui")
        for other in graph.find_modules_directly_imported_by(one)
    )
    assert [(one, other) for one, other in imports if graph.chain_exists(other, one)] == []
