"""The rows of Home's two lists, as text."""

from collections.abc import Iterator, Mapping, Sequence

from rich.text import Text

from cgtui.agents.agent import Activity
from cgtui.agents.registry import distinct_label
from cgtui.history.gauges import Gauge
from cgtui.history.listings import ListingRow
from cgtui.history.live import LiveSession
from cgtui.model.text import clock, counted, dollars, fit, net, one_line, plain, project_name, tokens
from cgtui.paths import short_id
from cgtui.report.status import doing, percent, state_of

Cells = Mapping[str, Text]
Columns = dict[str, int]  # the width of each; a negative one is of figures, aligned right

WIDE = 106
_TITLE = "title"
_SOON = 300  # seconds before a cache expires
_HALF_A_YEAR = 182 * 86_400
_WORTH_COMPACTING = 200_000  # tokens
_FIGURES = {"turns": -6, "misses": -7, "saved": -8, "context": -8}


def line(cells: Cells, columns: Columns, width: int) -> Text:
    """The title takes the room that the other columns leave."""
    spare = width - sum(abs(room) + 1 for room in columns.values())
    parts = []
    for name, room in (columns | {_TITLE: max(spare, 1)}).items():
        cell = cells.get(name, Text())
        parts.append(fit(cell, room) if room > 0 else Text.assemble(" " * (-room - cell.cell_len), cell))
    return Text(" ").join(parts)


def live_columns(width: int, gauges: Sequence[Gauge]) -> Columns:
    limit = {"of 5h": -6 if width >= WIDE else -5} if any(each.name == "5h" for each in gauges) else {}
    if width < WIDE:
        return {"": 12, "project": 8, _TITLE: 0, "ctx": -4, "cache": -12, "spend": -7, **limit}
    names = {"": 12, "project": 10, _TITLE: 0, "now": (width - 72) // 2}
    return names | {"ctx": -4, "cache": -12, "spend": -8, "if cold": -8, **limit}


def live_cells(session: LiveSession, gauges: Sequence[Gauge], now: float, width: int) -> Cells:
    standing = session.standing
    place, spend = standing.place, standing.spend
    cells = _names(spend.project, spend.title, place.id, place.agent)
    cells |= {"": state_of(session.activity), "now": doing(session)}
    if spend.parts or standing.context:  # a first reply may be written only once its call is allowed
        cells |= {"ctx": plain(tokens(standing.context)), "spend": plain(dollars(standing.cost))}
    if width < WIDE and session.needs_user and session.source.doing:
        cells[_TITLE] = cells["now"]
    if outlook := standing.outlook:
        cells["cache"] = countdown(session, now)
        cells["if cold"] = plain(dollars(outlook.cold_turn), "muted")
    for gauge in gauges:
        if (gauge.agent, gauge.name) == (place.agent, "5h") and (used := gauge.share_of(place.name)):
            cells["of 5h"] = plain(f"~{percent(used)}".replace("~<", "<"))
    return cells


def about_live(session: LiveSession, now: float) -> Iterator[Text]:
    outlook, spend = session.standing.outlook, session.standing.spend
    if session.needs_user or session.activity is Activity.WORKING or not (outlook and outlook.expires_at):
        yield Text("  ").join(filter(None, [doing(session), one_line(spend.title)]))
    elif (left := outlook.expires_at - now) < 1:
        yield plain(f"Its cache is cold, so its next turn costs {dollars(outlook.cold_turn)}.")
    else:
        cold, warm = dollars(outlook.cold_turn), dollars(outlook.next_turn)
        until = clock(now + left, "%H:%M")
        yield plain(f"Its next turn costs {warm}. At {until} it goes cold, and returning costs {cold}.")
    yield one_line(f"{session.source.id}  {spend.folder}", "muted")


def countdown(session: LiveSession, now: float) -> Text:
    """It counts seconds only when the user could still save the cache."""
    outlook, activity = session.standing.outlook, session.activity
    if outlook is None or outlook.expires_at is None:
        return plain("not cached" if outlook and not outlook.is_automatic else "", "muted")
    if (left := outlook.expires_at - now) < 1:
        return plain("cold", "muted")
    if left <= _SOON and activity not in (Activity.WORKING, Activity.ENDED):
        return plain(f"cold in {int(left) // 60}:{int(left) % 60:02}", "warn")
    return plain(f"warm {max(round(left / 60), 1)} min", "muted" if activity is Activity.ENDED else "good")


def listing_columns(width: int, sorted_by: str) -> Columns:
    """With little room there is one figure beside the spend: the one that is sorted by, or the context."""
    date, project = (12, 14) if width >= WIDE else (6, 12)
    only = sorted_by if sorted_by in _FIGURES else "context"
    figures = {name: room for name, room in _FIGURES.items() if width >= WIDE or name == only}
    return {"": 1, "date": date, "project": project, _TITLE: 0, **figures, "spend": -8, " ": 16}


def listing_cells(row: ListingRow, now: float, width: int) -> Cells:
    listing, session = row.listing, row.listing.session
    return _names(session.spend.project, session.spend.title, session.id, session.place.agent) | {
        "": plain("●", "accent") if session.place.capture else plain("○" if listing.target else "·", "faint"),
        "date": _date(listing.date, now, width),
        "turns": plain(f"{row.spent.requests:,}"),
        "misses": plain("…" if row.misses is None else str(row.misses), "warn" if row.misses else "faint"),
        "saved": plain("…" if listing.steered else "–", "faint") if row.saved is None else net(row.saved),
        "context": plain(tokens(session.spend.largest_context)),
        "spend": plain(dollars(row.spent.cost), "bold"),
        " ": Text(" ") + _note(row, width),
    }


def about_listing(row: ListingRow) -> Iterator[Text]:
    session = row.listing.session
    yield one_line(session.spend.prompts.get(1) or session.spend.title)
    yield one_line(f"{session.id}  {session.spend.folder}", "muted")


def about_chain(row: ListingRow) -> str:
    """Why the inspector shows less than the row, if it does."""
    if len(row.chain) == 1:
        return ""
    earlier = ", ".join(
        f"{short_id(each.session.id)} ({dollars(each.session.spend.total.cost)})" for each in row.chain[:-1]
    )
    return f"This is its latest part. It was resumed from {earlier}; search for an id to open that part."


def _note(row: ListingRow, width: int) -> Text:
    """The one thing most worth knowing about a session's bill."""
    bills = row.listing.session.spend
    if row.spent.unpriced and row.spent.spend:
        return plain("partly unpriced", "warn")
    if row.listing.target is None:
        return plain("kept copy" if row.listing.kept else "figures only", "muted")
    if len(row.chain) > 1:
        return plain(f"{len(row.chain)} sessions", "muted")
    if bills.copied:
        return plain("branch" if row.listing.session.place.header.forked_from else "resumed", "muted")
    if bills.largest_context >= _WORTH_COMPACTING and not bills.compactions:
        return plain("never compacted", "warn")
    if row.saved and width < WIDE:
        return plain("saved ", "muted") + net(row.saved)
    return plain(counted(bills.compactions, "compaction") if bills.compactions else "", "muted")


def _names(project: str, title: str, id: str, agent: str) -> dict[str, Text]:
    whose = f"{label}: " if (label := distinct_label(agent)) else ""
    prompt = plain(whose, "muted") + (one_line(title) or one_line(id, "muted"))
    return {"project": one_line(project_name(project), "accent"), _TITLE: prompt}


def _date(at: float | None, now: float, width: int) -> Text:
    if at is None or not 0 < at < now + _HALF_A_YEAR:
        return Text()
    if width >= WIDE:
        return plain(clock(at, "%b %d %H:%M" if now - at < _HALF_A_YEAR else "%b %d %Y"), "muted")
    return plain(clock(at, "%H:%M" if clock(at, "%F") == clock(now, "%F") else "%b %d"), "muted")
