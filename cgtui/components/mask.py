from cgtui.components.contract import Component


class Mask(Component):
    name = "mask"
    lossy = True
    keep_last: int = 10

    @property
    def at_first_send(self) -> bool:
        return False

    @property
    def in_sweeps(self) -> bool:
        return True
