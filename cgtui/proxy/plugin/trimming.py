"""Runs a tool result through the components before the client stores it."""

from msgspec import structs

from cgtui.engine.policy import Conditions
from cgtui.model.wire.history import EMPTY
from cgtui.model.wire.message import Message, split_reminders
from cgtui.model.wire.request import Request
from cgtui.model.wire.tokens import family_of
from cgtui.proxy.live_config import InForce
from cgtui.proxy.live_session import LiveSession, LiveThread
from cgtui.proxy.planner import Planner, planning_deadline
from cgtui.proxy.plugin import events


async def trim(
    planner: Planner,
    session: LiveSession,
    thread: LiveThread,
    event: events.Result,
    in_force: InForce,
    now: float,
) -> events.Answer:
    """The result's form, once its original and its trail are on disk. Raises `Unavailable`."""
    situation, policy, name = session.situation(thread, in_force, now), in_force.policy, session.record.id
    if event.rewriters:
        # Such a mod may be a secret scrubber. It must see the text as it is, and before anyone else does.
        why = f"cgtui trims nothing, because {', '.join(event.rewriters)} may rewrite tool results after it."
        return events.Answer(notice=session.once(why))

    async def decide() -> events.Answer:
        results = Message.of({"role": "user", "content": [event.block]})
        size, result = results.size, results.blocks[0].result
        answer = events.Answer()
        if result and session.trims:
            history = EMPTY.then(Message.of({"role": "user", "content": thread.prompt}))
            history = history.then(Message.of({"role": "assistant", "content": event.reply})).then(results)
            conditions = Conditions(
                policy.lossless() if session.unreadable else policy,
                now,
                thread.thread,
                name,
                rates=situation.rates,
                services=planner.model_services.services(in_force.config, name),
                overdue=planning_deadline(),
            )
            marks = {"cache_control": {"ttl": situation.ttl}}
            request = Request(thread.model, history, params=marks, unlisted_tokens=thread.context)
            if decided := await planner.engine.trim(request, conditions, situation.cold):
                form = decided.trail.form
                if form.spliced is not None:
                    content = event.block["content"]
                    whole = content if result.part is None else content[result.part]["text"]
                    original, reminders = split_reminders(whole)
                    answer.text, answer.part = form.spliced + reminders, result.part
                    decided = structs.replace(
                        decided, trail=structs.replace(decided.trail, hook_original=original)
                    )
                    for removed in form.removed.values():
                        size -= removed
                planner.memory.keep_plugin_result(result.call_id, decided)
        thread.added += size.at(family_of(thread.model))
        return answer

    return await planner.lanes.run((name, thread.thread.id), decide())
