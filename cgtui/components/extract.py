from cgtui.components.contract import Component


class Extract(Component):
    name = "extract"
