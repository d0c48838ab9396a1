"""One small transcript with a bill that is easy to work out: three prompts, a subagent and a pause."""

from tests.history.scribe import Scribe, call, result, text

SOURCE = "\n".join(f"{n}\tdef step_{n}(order): return order.total * {n}" for n in range(1, 200))


def billed(read, written):
    return {"usage": {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}, "output": 100}


def story(folder, said="Fix the **rounding**.", answer="It is `fixed` now.", output="3 passed"):
    """As Opus 5.6, a million tokens cost $0.20 to read, $5 to write and $20 as output."""
    log = Scribe()
    log.user(text("<system-reminder>Be brief.</system-reminder>"), text(said))
    log.reply("m1", call("t1", "Read", file_path="/home/dev/shop/cart.py"), **billed(0, 10_000))
    log.user(result("t1", SOURCE))
    log.reply("m2", call("t2", command="cd /home/dev/shop && sed -n 1,50p cart.py"), **billed(10_000, 4000))
    log.user(result("t2", SOURCE[:900]))
    log.reply("m3", call("t3", command="pytest -q"), **billed(14_000, 1000))
    log.user(result("t3", output))
    log.reply("m4", text(answer), **billed(15_000, 1000))

    log.user("Who calls it?")
    asks = call("t4", "Agent", prompt="find callers", subagent_type="Explore", description="Find callers")
    asking = log.reply("m5", asks, **billed(16_000, 1000))
    agent = Scribe(at=log.at, isSidechain=True, agentId="a7")
    agent.user("find callers")
    agent.reply("a1", text("Only checkout does."), **billed(0, 60_000))
    agent.save(folder / "s1/subagents/agent-a7.jsonl")
    log.at = agent.at
    log.user(result("t4", "Only checkout does."), parentUuid=asking)
    log.reply("m6", **billed(17_000, 1000))
    log.user("<task-notification><summary>The build finished</summary></task-notification>")
    log.reply("m7", **billed(18_000, 1000))

    log.at += 900
    log.user("Back from lunch.")
    log.reply("m8", **billed(0, 20_000))
    return log.save(folder / "s1.jsonl")
