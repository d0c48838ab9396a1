from cgtui.components.contract import Component


class Format(Component):
    name = "format"
