"""The inspector: one file for each pane, and one for each family of its actions."""
