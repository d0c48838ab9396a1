"""The workbench, and the backtest through which it saves a filter."""
