from pathlib import Path

import pytest
from click.testing import CliRunner

from cgtui.cli import main
from tests.engine.components.samples import captured, output_of
from tests.support import noisy_log


def reduce(data, *options):
    return CliRunner().invoke(main, ["reduce", *options], input=data)


def test_the_form_names_an_original_that_can_be_read():
    output = output_of(captured("pytest-fail"))
    result = reduce(output + "\n", "--command", "pytest -v")
    assert (result.exit_code, result.stderr) == (0, "")
    assert "test_total_bulk" not in result.stdout
    assert Path(result.stdout.rpartition(" in ")[2].removesuffix("]\n")).read_text() == output


def test_the_gate_trail_goes_to_standard_error():
    result = reduce(noisy_log(), "--command", "cat log", "--gates")
    assert result.stdout == noisy_log()
    assert "extract      declined  skip_file_reads: shown by cat\n" in result.stderr


@pytest.mark.parametrize("data", [b"", b"\n\n", b"\xef\xbb\xbfshort\r\n", b"\xff\xfe\x00 \x1b[31m"])
def test_what_is_left_alone_comes_back_byte_for_byte(data):
    result = reduce(data, "--gates")
    assert (result.exit_code, result.stdout_bytes) == (0, data)


def test_a_preset_chooses_the_components():
    assert reduce(noisy_log(), "--preset", "lossless").stdout == noisy_log()
    before_its_name = CliRunner().invoke(main, ["--preset", "lossless", "reduce"], input=noisy_log())
    assert before_its_name.stdout == noisy_log() != reduce(noisy_log()).stdout


def test_a_users_filter_is_read_from_the_config_folder(home):
    (home.config_dir / "filters").mkdir(parents=True)
    (home.config_dir / "filters/deploy.toml").write_bytes(
        b"\xef\xbb\xbfcommands = ['deploy']\r\ndrop = ['sent .*']\r\n"
    )
    output = "".join(f"sent file {n}\n" for n in range(99)) + "live"
    assert reduce(output, "--command", "./deploy").stdout.startswith("[… 99 lines omitted: 1-99]\nlive\n")
