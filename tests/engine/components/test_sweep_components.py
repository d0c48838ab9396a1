import pytest

from cgtui.engine.components.failed_run import FailedRun
from cgtui.engine.components.mask import Mask
from tests.engine.components.samples import captured, output_of, read, source, swept
from tests.support import exchange, run


def changed(components, *exchanges):
    return {at: trail.form.text for at, trail in swept(components, *exchanges).items() if trail.form.text}


def test_neither_acts_at_first_send():
    assert run([FailedRun(), Mask(keep_last=0)], captured("pytest-fail")).form.text is None


def test_mask_keeps_the_newest_ten():
    assert list(changed([Mask()], *(read(source(40 + n)) for n in range(12)))) == [0, 1]


def test_a_mask_is_whole_lines_a_count_and_the_original():
    *peek, gap, footer = changed([Mask(keep_last=0)], read(source(40)))[0].split("\n")
    assert peek == output_of(read(source(2))).split("\n")
    assert gap == "[… 38 lines omitted: 3-40]"
    assert footer.startswith("[cgtui: full output in /data/originals/")


def test_mask_never_cuts_a_line():
    assert changed([Mask(keep_last=0)], exchange("word " * 999))[0].startswith("[… 1 line omitted: 1]\n")


def test_mask_leaves_what_steers_the_agent():
    assert not changed([Mask(keep_last=0)], exchange("\n".join(source(40)), tool="Skill", skill="deploy"))


def test_a_superseded_failure_keeps_its_errors_and_the_last_run_stays():
    forms = changed([FailedRun()], captured("pytest-fail"), captured("pytest-fail"))
    assert list(forms) == [0]
    assert "E       ConnectionError: no database\n" in forms[0]
    assert "test_total_bulk" not in forms[0]


def test_a_failure_is_seen_through_a_pipe():
    runs = [
        output_of(captured(name)).removeprefix("Exit code 1\n") for name in ("go-pass", "go-fail", "go-pass")
    ]
    assert list(changed([FailedRun()], *(exchange(output, "go test -v | tail -99") for output in runs))) == [
        1
    ]


@pytest.mark.parametrize(
    "later",
    [
        exchange("1 passed", "pytest -v -k rate"),
        exchange("Permission was denied", "pytest -v", is_error=True),
    ],
)
def test_only_a_real_run_of_the_same_command_supersedes(later):
    assert not changed([FailedRun()], captured("pytest-fail"), later)
