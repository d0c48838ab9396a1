from cgtui.components.contract import Component


class Reread(Component):
    name = "reread"
