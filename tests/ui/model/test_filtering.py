import pytest

from cgtui.errors import UserError
from cgtui.history.reader import read_session
from cgtui.ledger.ledger import Ledger
from cgtui.model.money.prices import PriceBook
from cgtui.paths import bundled
from cgtui.ui.model import finding
from cgtui.ui.model.filtering import TurnFilter, vocabulary


@pytest.fixture(scope="module")
def entries():
    session = read_session(bundled("sample_sessions") / "rounding-bug.cgtui")
    return Ledger(PriceBook(), session.turns).entries


def numbers(entries, query):
    return [entry.position + 1 for entry in filter(TurnFilter(query).matches, entries)]


@pytest.mark.parametrize(
    ("query", "turns"),
    [
        ("thread:explore", [22, 23, 24]),
        ("Thread:Explore !tool:read", [22, 23]),
        ("tool:edit|agent", [25, 28]),
        ("miss|rejected", [5, 9, 13, 26, 30]),
        ("cost>$0.50", [9, 13]),
        ("ctx<2k thread:explore", [22]),
        ("component:toon", [27]),
        ("component:extract_llm gate:program_rejected", [26]),
        ("component:toon gate:program_rejected", []),
        ('text:"back from coffee"', [30]),
        ("prompt", [1, 5, 9, 13, 18, 30, 33, 36]),
        ("model:haiku", []),
    ],
)
def test_a_query_keeps_the_turns_that_it_describes(entries, query, turns):
    assert numbers(entries, query) == turns


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("mis", "did you mean `miss`"),
        ("tool:", "needs a value"),
        ("cost>lots", "unknown term"),
        ("component:tuon", "did you mean `toon`"),
        ("gate:no_filter_mach", "did you mean `no_filter_match`"),
        ('text:"open', "no closing quotation"),
        ("!", "unknown term"),
    ],
)
def test_a_slip_is_named(query, cause):
    with pytest.raises(UserError, match=cause):
        TurnFilter(query)


def test_every_suggested_thread_tool_and_gate_finds_a_turn(entries):
    terms = [term for term in vocabulary(entries) if term.partition(":")[2] and "component:" not in term]
    assert len(terms) > 10 and all(numbers(entries, term) for term in terms)


def test_a_search_reports_a_block_once_and_looks_in_what_was_dropped(entries):
    turns = [entry.turn for entry in entries]
    assert [place.position + 1 for place in finding.search(turns, "back from coffee").places] == [30]
    assert not finding.search(turns, "Back From coffee").places
    [trail] = [trail for trail in turns[18].record.decision.trails if "pytest" in trail.subject]
    assert "PASSED" not in trail.form.text
    assert finding.Place(18, trail.form.key) in finding.search(turns, "PASSED").places
