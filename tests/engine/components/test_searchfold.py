import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.audit_forms import unfolded
from cgtui.engine.components.searchfold import SearchFold
from tests.engine.components.samples import form, gate
from tests.support import exchange, run

FOLD = SearchFold(min_tokens=1)
FILE = "src/shop/cart-2-items.py"
LISTING = [f"src/shop/templates/{name}.html" for name in ("cart", "my order", "stock")]


def folded(lines, command):
    return form(FOLD, exchange("\n".join(lines), command)).split("\n")


def test_hits_and_context_keep_their_own_numbers():
    lines = [
        f"{FILE}-9-",
        f"{FILE}:10:def total():",
        f"{FILE}-11-\tx -= 1",
        "--",
        f"{FILE}:40:total()",
        "done",
    ]
    expected = [f"[{FILE}]", "9-", "10:def total():", "11-\tx -= 1", "--", "40:total()", "", "done"]
    assert folded(lines, "grep -rn -C1 total src; echo done") == expected


def test_hits_without_numbers_keep_their_colon():
    assert folded([f"{FILE}:a", f"{FILE}:", f"{FILE}:b"], "rg x") == [f"[{FILE}]", ":a", ":", ":b"]


@pytest.mark.parametrize("command", ["find src", "ls src/shop/*/*", "git ls-files", ""])
def test_a_listing_says_its_directory_once(command):
    assert folded(LISTING, command) == ["[src/shop/templates/]", "cart.html", "my order.html", "stock.html"]


def test_a_file_printed_beside_a_search_stays_as_it_is():
    hits = [f"{FILE}:{n}:total" for n in (1, 2, 3)]
    assert folded(LISTING + hits, "cat MANIFEST; grep -rn total .")[:4] == [*LISTING, f"[{FILE}]"]


@pytest.mark.parametrize(
    "command",
    ["grep templates MANIFEST", "grep -A3 cart files.txt", "grep -rh src .", "ls; ssh box cat list"],
)
def test_lines_of_a_file_that_look_like_paths_stay(command):
    assert form(FOLD, exchange("\n".join(LISTING), command)) is None


def test_each_reason_has_its_gate():
    assert gate(FOLD, exchange("\n".join(LISTING), "go vet | grep -v x")) == "not_a_search"
    assert gate(FOLD, exchange("1:a\n2:b", "grep -n x f")) == "no_repeated_path"
    assert gate(FOLD, exchange("\n".join(["[tool.ruff]", "x", *LISTING]), "grep -r x")) == "ambiguous_fold"


LINES = st.builds(
    str.__add__,
    st.sampled_from([FILE, FILE, FILE, "src/shop/", "src/shop/templates/a", "/", ""]),
    st.sampled_from([":1:x", "-2-x", ":3-x", "-4:x", ":", ":x", "-x", "", "--", "/b", "[a.b]", ":5:\r", " "]),
)


@given(st.lists(LINES, max_size=30))
def test_any_fold_decodes_to_its_original(lines):
    text = "\n".join([*LISTING, *lines, "end"])
    trail = run([FOLD], exchange(text, "grep -r x ."))
    assert trail.steps[0].gate in ("", "ambiguous_fold", "no_repeated_path", "no_saving")
    assert trail.form.text is None or unfolded(trail.form.text) == text
