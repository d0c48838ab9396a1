from cgtui.components.contract import Component


class Collapse(Component):
    name = "collapse"
