"""Two questions that the inspector asks about one session."""

from cgtui.config.settings import Config
from cgtui.engine.session import Session
from cgtui.money.prices import PriceBook
from cgtui.money.rates import Money
from cgtui.replay.meter import baseline
from cgtui.replay.progress import Tell, unheard
from cgtui.replay.traffic import Traffic
from cgtui.replay.trial import Trial


def flip_difference(session: Session, config: Config, name: str, tell: Tell = unheard) -> list[Money]:
    """For each turn, what flipping a component of `config` before the first one would have saved."""
    # The client's own settings are already in the traffic.
    before = Config(pipeline=config.pipeline, components=config.components, sweep=config.sweep)
    arms = {"before": before, "after": before.with_flip(name, name not in before.enabled)}
    prices = config.price_book()
    bills = Trial(arms, prices).bills(Traffic(session, prices), tell)
    return [was - now for was, now in zip(bills["before"].costs, bills["after"].costs, strict=True)]


def whole_bill_saving(session: Session, prices: PriceBook) -> Money:
    """What the untouched traffic would have been billed, less what was."""
    traffic = Traffic(session, prices)
    return baseline(traffic) - traffic.recorded
