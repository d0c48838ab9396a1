from cgtui.engine.components.cmdfilter import parse_filter
from tests.engine.components.reference import OWN_FILTERS, PAGE, page


def test_the_reference_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run `python -m tests.engine.components.reference`"


def test_the_filter_that_the_page_shows_loads():
    text = OWN_FILTERS.split("```")[1].removeprefix("toml")
    assert parse_filter(text, "deploy", "deploy.toml").examples
