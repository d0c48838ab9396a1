import random

import pytest

from benchmarks.audit_forms import rebuilt
from cgtui.engine.components.reread import Reread
from tests.engine.components.samples import form, gate, output_of, read, source
from tests.support import exchange, run


def test_only_the_change_is_sent_with_true_line_numbers():
    old = source(60)
    new = [*old[:30], "    check(total)", *old[30:]]
    assert form(Reread(context_lines=1), read(old), read(new)).split("\n") == [
        "[… 29 lines omitted: 1-29, the same as lines 1-29 in an earlier read of this file]",
        f"30\t{old[29]}",
        "31\t    check(total)",
        f"32\t{old[30]}",
        "[… 29 lines omitted: 33-61, the same as lines 32-60 in an earlier read of this file]",
    ]


def test_a_file_is_the_same_file_in_the_shell():
    again = exchange("\n".join(source(60)[19:]), "cd /shop && sed -n '20,60p' cart.py")
    assert form(Reread(), read(source(60)), again).startswith(
        "[… 41 lines omitted: 20-60, the same as lines 20-60 "
    )


def test_a_third_read_leans_on_the_whole_one():
    first = read(source(60))
    trail = run([Reread()], first, read(source(61)), read(source(62)))
    assert trail.form.points_at.startswith(first[0]["content"][0]["id"])


def test_each_reason_has_its_gate():
    assert gate(Reread(), read(source(60), path="/shop/old_cart.py"), read(source(60))) == "no_earlier_read"
    assert gate(Reread(), read(source(60)), read(source(60)[::-1])) == "little_in_common"
    assert (
        gate(Reread(), read(source(60)), exchange("\n".join(source(60)), "cat cart.py | sort"))
        == "not_a_file_read"
    )


@pytest.mark.parametrize("seed", range(25))
def test_the_earlier_read_fills_every_gap(seed):
    chance = random.Random(seed)
    old = [chance.choice(["", "}", line, line, line]) for line in source(200)] + ["end"]
    new = list(old)
    for _ in range(chance.randrange(6)):
        at = chance.randrange(len(new) - 10)
        new[at : at + chance.randrange(5)] = chance.sample(old, chance.randrange(5))
    skipped = chance.randrange(50)
    first, second = read(old), read(new[skipped:], skipped + 1)
    assert rebuilt(form(Reread(), first, second), output_of(first), output_of(second)) == output_of(second)
