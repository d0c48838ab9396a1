from cgtui.components.contract import Component


class Dedup(Component):
    name = "dedup"
