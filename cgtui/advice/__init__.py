"""Prices other settings on recorded traffic.

Every screen asks `what_if`, which bills each session's trace once for each config, in an `Arm` of the
ledger's simulator. `advice` chooses the configs to try, and recommends one.
"""
