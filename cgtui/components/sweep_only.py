"""The base of components that only judge what a sweep has reopened."""

from cgtui.components.contract import Component


class SweepOnly(Component):
    @property
    def at_first_send(self) -> bool:
        return False

    @property
    def in_sweeps(self) -> bool:
        return True
