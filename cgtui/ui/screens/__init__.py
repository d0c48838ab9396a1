"""The screens. A new one is a `Page` here, and an `Action` with `opens` in `actions.py`."""
