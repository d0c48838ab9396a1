from cgtui.components.contract import Component


class Toon(Component):
    name = "toon"
