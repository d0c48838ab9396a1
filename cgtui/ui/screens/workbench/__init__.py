"""The workbench: its panes, and one file for each family of its actions."""
