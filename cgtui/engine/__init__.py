"""Plans each turn: which forms it replays, which candidates it attempts, and whether it sweeps."""
