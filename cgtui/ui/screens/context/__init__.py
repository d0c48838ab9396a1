"""The context screen: what fills a turn's context, what that has cost, and what changed."""
