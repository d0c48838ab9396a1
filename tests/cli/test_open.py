import pytest
from click.testing import CliRunner

from cgtui.cli import main
from tests.proxy.raw import NOWHERE


@pytest.mark.parametrize("arguments", [["open"], ["--port", "0", "--upstream", NOWHERE]])
def test_with_no_terminal_the_inspector_refuses_and_names_the_report(arguments):
    result = CliRunner().invoke(main, arguments)
    assert (result.exit_code, "`cgtui report`" in result.output) == (2, True)
