"""Sweeps through the real proxy, to a provider that bills its cache and signs thinking."""

import pytest

from cgtui.demo.provider import error
from tests.proxying import Agent, kill, proxying, recorded
from tests.standin import standing_in
from tests.support import prose, results_of

UNBOUND = "claude-opus-5"


def sweeping(home, provider, **sweep):
    return proxying(home, provider.url, pipeline=["mask"], components={"mask": {"keep_last": 1}}, sweep=sweep)


def started(proxy, provider, **fields):
    agent = Agent(proxy.url, provider, **fields)
    for number in range(4):
        agent.step(prose(number))
    return agent


def masked(exchange):
    return ["full output in" in form for form in results_of(exchange.raw)]


@pytest.mark.parametrize(("model", "thinking"), [(UNBOUND, "keep"), ("claude-opus-5-6", "drop")])
def test_the_turn_after_a_sweep_hits_and_so_does_an_earlier_fork_across_a_restart(home, model, thinking):
    with standing_in() as provider, sweeping(home, provider, break_even=True, thinking=thinking) as proxy:
        agent = started(proxy, provider, model=model)
        fork, fork_cached = agent.fork("fork"), None
        while not any(masked(provider.log[-1])):
            assert len(provider.log) < 50
            agent.step("ok")
            fork_cached = fork_cached or provider.log[-1].usage.cached
        swept = provider.log[-1]
        sweep = recorded(proxy).turns[-1].record.decision.sweep
        kill(proxy)
        proxy.revive()
        agent.step("ok")
        following = provider.log[-1]
        fork.step("another way")
    assert {each.status for each in provider.log} == {200}
    assert sweep.reads_paid >= sweep.rewrite_cost > 0
    assert following.usage.cache_read == swept.usage.cached < fork_cached
    assert (provider.log[-1].usage.cache_read, any(masked(provider.log[-1]))) == (fork_cached, False)
    kept = following.raw.count(b'"signature"')
    assert kept == (1 if thinking == "drop" else len(results_of(following.raw)))


@pytest.mark.parametrize("models", [["claude-opus-5-6"], ["some-new-model"], ["claude-opus-5-6", UNBOUND]])
def test_a_sweep_that_would_invalidate_thinking_declines(home, models):
    with standing_in() as provider, sweeping(home, provider, cold=True) as proxy:
        agent = started(proxy, provider, model=models[0])
        provider.now += 1000
        agent.fields["model"] = models[-1]
        agent.step("ok")
        assert recorded(proxy).turns[-1].record.decision.sweep.gate == "thinking_bound"
        agent.fields["model"] = models[0]
        agent.step("ok")
    assert not any(masked(provider.log[-1]))


def test_only_a_cold_turn_of_a_thread_starts_a_cold_sweep_and_a_refused_one_is_not_tried_again(home):
    with standing_in() as provider, sweeping(home, provider, cold=True) as proxy:
        agent = started(proxy, provider, model=UNBOUND)
        provider.now += 354  # with the step's own five, one second short of the TTL and its margin
        agent.step(prose(4))
        provider.now += 1000
        aside = agent.fork("s1")
        aside.headers["x-claude-code-request-class"] = "compaction"
        aside.step("summary")
        assert not any(any(masked(each)) for each in provider.log)

        provider.now += 355
        provider.replies.append(error(400, "no"))
        agent.step("ok")
        refused, retried = provider.log[-2:]
        provider.now += 1000
        agent.step("ok")
    assert masked(refused) == [True, True, True, True, False]
    assert not any(masked(retried) + masked(provider.log[-1]))
