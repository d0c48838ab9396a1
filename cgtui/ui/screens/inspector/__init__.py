"""The inspector: one file for each pane that watches its state, and the screen that holds them."""
