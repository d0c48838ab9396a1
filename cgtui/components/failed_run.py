from cgtui.components.contract import Component


class FailedRun(Component):
    name = "failed_run"
    lossy = True

    @property
    def at_first_send(self) -> bool:
        return False

    @property
    def in_sweeps(self) -> bool:
        return True
