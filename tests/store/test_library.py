import pytest

from cgtui.errors import UserError
from cgtui.store.filters import FilterLibrary


def test_saving_again_replaces_the_rule(home):
    library = FilterLibrary(home)
    library.save("mine", "make*", "OUTPUT = INPUT")
    library.save("mine", " go test* ", library.filters()[0].program)
    (saved,) = library.filters()
    assert (saved.name, saved.program) == ("mine", "# applies to: go test*\nOUTPUT = INPUT\n")


@pytest.mark.parametrize(("name", "rule"), [("../up", "*"), ("", "*"), ("ok", " "), ("ok", "a\nb")])
def test_a_bad_name_or_rule_is_refused(home, name, rule):
    with pytest.raises(UserError):
        FilterLibrary(home).save(name, rule, "OUTPUT = INPUT")
    assert not list(home.config_dir.rglob("*.star"))


def test_a_windows_file_reads_like_a_clean_one(home):
    library = FilterLibrary(home)
    path = library.save("mine", "make*", "OUTPUT = INPUT")
    clean = library.filters()
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert library.filters() == clean


def test_a_file_that_is_not_text_is_named(home):
    library = FilterLibrary(home)
    library.save("mine", "*", "").write_bytes(b"\xff\xfe\x00")
    library.editable_prompt("Be brief.").write_bytes(b"\xff\xfe\x00")
    assert "mine.star:1: this is not UTF-8 text" in library.filters()[0].problem
    with pytest.raises(UserError, match=r"prompt\.md:1: this is not UTF-8"):
        library.instructions()


def test_a_linked_filter_stays_linked_and_keeps_its_mode(home, tmp_path):
    library = FilterLibrary(home)
    link = library.save("mine", "make*", "OUTPUT = INPUT")
    kept = link.rename(tmp_path / "dotfile.star")
    kept.chmod(0o600)
    link.symlink_to(kept)
    library.save("mine", "go*", "OUTPUT = INPUT")
    assert link.is_symlink()
    assert (library.filters()[0].rule, kept.stat().st_mode & 0o777) == ("go*", 0o600)
