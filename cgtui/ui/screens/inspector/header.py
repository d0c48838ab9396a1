"""The top of the inspector: where the session comes from, what it has cost, and what comes next."""

from collections.abc import Iterator

from rich.text import Text

from cgtui.agents.registry import AGENTS
from cgtui.ledger.next_turn import NextTurnCost
from cgtui.model.session.session import Source
from cgtui.model.text import (
    counted,
    dollars,
    figure,
    model_name,
    net,
    one_line,
    plain,
    project_name,
    share,
    side_by_side,
    spread,
    tokens,
)
from cgtui.model.wire.message import TTL_SECONDS
from cgtui.paths import is_staged
from cgtui.report.wrapping import wrap
from cgtui.ui.model.feeds import LiveFeed
from cgtui.ui.model.state import InspectorState
from cgtui.ui.model.view import SessionView
from cgtui.ui.screens.page import shell_of
from cgtui.ui.widgets.lines import StaticLines

_WARNING_SECONDS = 90  # before the cache expires
_SOURCES = {Source.RECORDED: "capture", Source.TRANSCRIPT: "transcript", Source.WIRE: "wire log"}
_WIDE = 130


class Header(StaticLines):
    """Two lines of figures, then any alarm. It also warns before a large cache expires."""

    _warned_of: float | None = None  # an expiry

    def __init__(self, state: InspectorState) -> None:
        super().__init__(id="heading")
        self._state = state
        state.watch(lambda: self.show(self._lines))
        state.watch(self._warn)

    def _lines(self, width: int) -> Iterator[Text]:
        """The header's rows. What does not fit beside the figures moves down, behind the notes."""
        state = self._state
        who, costs = _identity(state), _money(state.view, self.app.size.width)
        first = side_by_side(who, width - costs.cell_len - 2)
        second = [*self._notes(), *(fact for fact in who[1:] if fact.plain not in first.plain)]
        yield spread(first, costs, width)
        yield side_by_side(second, width)
        if live := state.live:
            bad_edit = (
                live.status.config_error and f"{live.status.config_error} (the last good config applies)"
            )
            for trouble in filter(None, (live.down, bad_edit, live.incident)):
                yield from wrap(one_line(f"✗ {trouble}", "bad"), width)

    def _notes(self) -> Iterator[Text]:
        state, view = self._state, self._state.view
        if matches := state.matches:
            yield plain(f"{matches.title}: {matches.at + 1} of {len(matches.places)}", "warn")
        if effect := state.switchboard.flip_effect:
            total = net(sum(effect.by_turn)) if effect.by_turn else plain("replaying…", "muted")
            yield plain(f"{effect.flip} from the start: ", "whatif") + total
        if state.live and view.entries and not view.following:
            later = len(view.entries) - 1 - view.selected
            behind = counted(later, "later turn") if later else "not following"
            yield plain(f"{behind}: {shell_of(self).key_for('inspector.follow')} follows", "warn")
        prospects = []
        if state.outlook and (state.live or view.is_current(state.now, TTL_SECONDS["1h"])):
            prospects = _prospects(state.outlook, state.now)
        yield from (*prospects[:1], *_limits(view), *prospects[1:])
        if view.session.simulated:
            yield plain("a scripted session with a simulated bill", "whatif")
        if view.what_if and (state.live or any(each.acted for each in view.ledger.totals.levers.values())):
            yield plain("no plugin: trimming is a what-if", "whatif")
        elif not view.has_levers:
            yield plain(AGENTS[view.session.agent].label, "muted")
        elif view.what_if:
            busy = state.feed.busy
            yield plain(f"what-if: {busy}…" if busy else "what-if: cgtui changed nothing here", "whatif")
        if skipped := view.session.skipped_lines:
            yield plain(f"{counted(skipped, 'bad line')} skipped", "warn")
            yield one_line(view.session.first_skipped, "muted")

    def _warn(self) -> None:
        state, outlook = self._state, self._state.outlook
        if not (state.config.notify and outlook and outlook.expires_at) or state.client_exited:
            return
        left = outlook.expires_at - state.now
        due = 0 < left <= _WARNING_SECONDS and outlook.worth_compacting_before_expiry
        if due and self._warned_of != outlook.expires_at:
            self._warned_of = outlook.expires_at
            shell_of(self).alert(f"The cache expires in {left:.0f} s: {_expiry_warning(outlook)}")


def _identity(state: InspectorState) -> list[Text]:
    feed, view, ids = state.feed, state.view, list(state.views)
    session, facts = view.session, []
    which = f"session {ids.index(session.id) + 1}/{len(ids)}" if len(ids) > 1 and session.id in ids else ""
    if not isinstance(feed, LiveFeed):
        facts.append(plain(f"○ {_SOURCES[session.source] if view.entries else feed.busy}", "heading"))
    elif feed.down:
        facts.append(plain("✗ down", "bad"))
    elif feed.busy:
        facts.append(plain(f"○ {feed.busy}", "muted"))
    else:
        facts.append(plain("○ client exited", "muted") if state.client_exited else plain("● live", "good"))
        facts.append(
            plain(
                "all off" if feed.status.off else "observing" if feed.status.mode == "observe" else "", "warn"
            )
        )
    facts += [plain("staged" if session.simulated or is_staged() else "", "whatif"), plain(which, "accent")]
    if entry := view.entry:
        record = entry.turn.record
        facts += [one_line(project_name(session.project), "bold"), plain(model_name(record.model))]
        facts += [figure("ctx", tokens(record.usage.context))] if record.usage else []
    if isinstance(feed, LiveFeed) and feed.status.port:
        facts.append(figure("port", str(feed.status.port)))
    return facts


def _limits(view: SessionView) -> list[Text]:
    """How much of a subscription's windows is used."""
    used = view.latest.turn.record.utilisation if view.latest else {}
    return [figure(window, share(part, 1), "bad" if part >= 0.9 else "") for window, part in used.items()]


def _money(view: SessionView, width: int) -> Text:
    totals = view.ledger.totals
    overall = totals.overall
    spend = dollars(totals.spend) if totals.spend or not totals.unpriced else "unpriced"
    if totals.spend and totals.unpriced:
        spend += " + unpriced"
    facts = [figure("API-equivalent" if totals.equivalent_spend else "spent", spend, "bold")]
    levers = any(account.acted for account in totals.levers.values())
    parts = [plain("levers ", "muted") + net(totals.levers_net)] if levers else []
    if view.what_if:
        facts += parts
    else:
        if width >= _WIDE:  # the switches have them too
            sums = {"trimming": overall.saved, "model calls": overall.llm, "overhead": overall.overhead}
            facts += [*parts, *(figure(name, dollars(amount)) for name, amount in sums.items() if amount)]
        total = net(totals.total_net) + plain(f" ({share(totals.total_share, 1)})", "muted")
        facts.append(plain("saved ", "muted") + total)
    if overall.would_save:
        would = f"{dollars(overall.would_save)} ({share(overall.would_save, totals.spend)})"
        facts.append(figure("trim would save", would, "whatif"))
    return Text("  ").join(facts)


def _prospects(outlook: NextTurnCost, now: float) -> list[Text]:
    """The countdown, and what the next turn costs on either side of it."""
    cold = dollars(outlook.cold_turn)
    if outlook.expires_at is None:
        return [figure("next turn", dollars(outlook.next_turn))]
    left = int(outlook.expires_at - now)
    if left <= 0:
        return [figure("cache", "cold", "warn"), figure("next turn", cold)]
    soon = left <= _WARNING_SECONDS
    facts = [figure("warm", f"{left // 60}:{left % 60:02}", "warn" if soon else "good")]
    if soon and outlook.worth_compacting_before_expiry:
        return [*facts, plain(_expiry_warning(outlook), "warn")]
    facts.append(figure("next turn", dollars(outlook.next_turn)) + plain(f", {cold} if cold", "muted"))
    if outlook.repays_after is not None:
        facts.append(figure("/compact repays in", counted(outlook.repays_after, "turn")))
    return facts


def _expiry_warning(outlook: NextTurnCost) -> str:
    cold, compacted = dollars(outlook.cold_turn), dollars(outlook.cold_after_compacting)
    return f"returning cold costs {cold}, or {compacted} if you /compact now"
