"""The cheap model that writes filter programs: its endpoints, and the calls to it."""
