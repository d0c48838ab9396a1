"""The top of the inspector: where the session comes from, what it has cost, and what comes next."""

from collections.abc import Iterator
from itertools import accumulate
from pathlib import PurePath

from rich.text import Text

from cgtui.engine.session import Source
from cgtui.replay.outlook import Outlook
from cgtui.ui.model.feeds import Feed
from cgtui.ui.model.live import LiveFeed
from cgtui.ui.model.view import SessionView
from cgtui.ui.text import (
    counted,
    dollars,
    figure,
    model_name,
    net,
    one_line,
    plain,
    share,
    side_by_side,
    spread,
    tokens,
)
from cgtui.ui.widgets.charts import sparkline

WARNING_SECONDS = 90  # before the cache expires
_SOURCES = {Source.RECORDED: "capture", Source.TRANSCRIPT: "transcript", Source.WIRE: "wire log"}
_WIDE = 130


def identity(feed: Feed, view: SessionView, which: str) -> list[Text]:
    session, facts = view.session, []
    if not isinstance(feed, LiveFeed):
        facts.append(plain(f"○ {_SOURCES[session.source] if view.entries else feed.busy}", "heading"))
    elif feed.down:
        facts.append(plain("✗ down", "bad"))
    elif feed.busy:
        facts.append(plain(f"○ {feed.busy}", "muted"))
    else:
        facts.append(plain("● live", "good"))
        facts.append(
            plain("all off" if feed.status.off else "observing" * (feed.status.mode == "observe"), "warn")
        )
    facts += [plain("simulated" * session.simulated, "whatif"), plain(which, "accent")]
    if (latest := view.latest) and (usage := latest.turn.record.usage):
        facts.append(one_line(PurePath(session.project).name, "bold"))
        facts += [plain(model_name(latest.turn.record.model)), figure("ctx", tokens(usage.context))]
    if isinstance(feed, LiveFeed) and feed.status.port:
        facts.append(figure("port", str(feed.status.port)))
    return facts


def limits(view: SessionView) -> list[Text]:
    """How much of a subscription's windows is used."""
    used = view.latest.turn.record.utilisation if view.latest else {}
    return [figure(window, share(part, 1), "bad" if part >= 0.9 else "") for window, part in used.items()]


def money(view: SessionView, width: int) -> Text:
    totals = view.ledger.totals
    overall = totals.overall
    spend = dollars(totals.spend) if totals.spend or not totals.unpriced else "unpriced"
    spend += " + unpriced" * bool(totals.spend and totals.unpriced)
    facts = [figure("API-equivalent" if totals.equivalent_spend else "spent", spend, "bold")]
    if not view.what_if:
        facts += [figure("saved", dollars(overall.saved)), figure("llm", dollars(overall.llm))]
        facts += [figure("overhead", dollars(overall.overhead))] * (bool(overall.overhead) and width >= _WIDE)
        facts.append(
            Text.assemble(("net ", "muted"), net(overall.net), (f" ({share(totals.net_share, 1)})", "muted"))
        )
    if overall.would_save:
        would = f"{dollars(overall.would_save)} ({share(overall.would_save, totals.spend)})"
        facts.append(figure("would save", would, "whatif"))
    return Text("  ").join(facts)


def trend(view: SessionView) -> Text:
    running = list(accumulate(entry.net + entry.would_save for entry in view.entries))
    return plain("so far ", "muted") + sparkline(running, 16) if any(running) else Text()


def prospects(outlook: Outlook, now: float) -> list[Text]:
    """The countdown, and what the next turn costs on either side of it."""
    cold = dollars(outlook.cold_turn)
    if outlook.expires_at is None:
        return [figure("next turn", dollars(outlook.next_turn))]
    left = int(outlook.expires_at - now)
    if left <= 0:
        return [figure("cache", "cold", "warn"), figure("next turn", cold)]
    soon = left <= WARNING_SECONDS
    facts = [figure("warm", f"{left // 60}:{left % 60:02}", "warn" if soon else "good")]
    if soon and outlook.worth_compacting_before_expiry:
        return [*facts, plain(expiry_warning(outlook), "warn")]
    facts.append(figure("next turn", dollars(outlook.next_turn)) + plain(f", {cold} if cold", "muted"))
    if outlook.repays_after is not None:
        facts.append(figure("/compact repays in", counted(outlook.repays_after, "turn")))
    return facts


def expiry_warning(outlook: Outlook) -> str:
    cold, compacted = dollars(outlook.cold_turn), dollars(outlook.cold_after_compacting)
    return f"returning cold costs {cold}, or {compacted} if you /compact now"


def behind(view: SessionView, follow_key: str) -> Text:
    """How far the reader is from the newest turn of a live session."""
    later = len(view.entries) - 1 - view.selected
    if view.following or not view.entries:
        return Text()
    return plain(
        f"{counted(later, 'later turn') if later else 'not following'}: {follow_key} follows", "warn"
    )


def remarks(feed: Feed, view: SessionView) -> Iterator[Text]:
    if view.what_if:
        yield plain(
            f"what-if: {feed.busy}…" if feed.busy else "what-if: cgtui changed nothing here", "whatif"
        )
    if skipped := view.session.skipped_lines:
        yield plain(f"{counted(skipped, 'bad line')} skipped", "warn")
        yield one_line(view.session.first_skipped, "muted")


def alarms(feed: Feed) -> Iterator[Text]:
    if isinstance(feed, LiveFeed):
        bad_edit = feed.status.config_error and f"{feed.status.config_error} (the last good config applies)"
        for trouble in filter(None, (feed.down, bad_edit, feed.incident)):
            yield one_line(f"✗ {trouble}", "bad")


def header_lines(who: list[Text], costs: Text, notes: list[Text], chart: Text, width: int) -> list[Text]:
    """Two lines. What does not fit beside the figures moves down, behind the notes."""
    first = side_by_side(who, width - costs.cell_len - 2)
    second = [*notes, *(fact for fact in who[1:] if fact.plain not in first.plain)]
    chart = chart if width >= _WIDE else Text()
    return [
        spread(first, costs, width),
        spread(side_by_side(second, width - chart.cell_len - 1), chart, width),
    ]
