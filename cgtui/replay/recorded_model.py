"""A model that answers only with the replies that were recorded, so replay pays for nothing."""

from collections import Counter, defaultdict

from cgtui.components.extract_llm.settings import ModelSettings
from cgtui.components.services import Completion, ModelCall, Prompt
from cgtui.engine.session import Session
from cgtui.money.prices import PriceBook
from cgtui.money.rates import Money
from cgtui.wire.usage import Usage


class RecordedModel:
    def __init__(self, settings: ModelSettings, session: Session, prices: PriceBook) -> None:
        self.name = settings.model
        self.unanswered: set[str] = set()  # candidates that would have needed a new reply
        self._prices = settings.price_book(prices)
        self._asked: Counter[str] = Counter()
        self._calls: dict[str, list[ModelCall]] = defaultdict(list)
        for turn in session.turns:
            for call in turn.record.decision.calls:
                self._calls[call.candidate].append(call)

    def price(self, usage: Usage) -> Money:
        """A recorded reply costs what it cost then, whichever model gave it."""
        calls = (call for calls in self._calls.values() for call in calls)
        paid = next((call.cost for call in calls if call.completion.usage is usage), None)
        return (self._prices.cost(self.name, usage) or 0) if paid is None else paid

    async def complete(self, prompt: Prompt) -> Completion:
        """A second question about one candidate is its retry."""
        calls, asked = self._calls[prompt.candidate], self._asked[prompt.candidate]
        self._asked[prompt.candidate] += 1
        if asked < len(calls):
            return calls[asked].completion
        self.unanswered.add(prompt.candidate)
        return Completion(failure="replay makes no call, and no reply was recorded")
