from cgtui.components.contract import Component


class SmartCrush(Component):
    name = "smartcrush"
