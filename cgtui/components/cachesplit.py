from cgtui.components.contract import Component


class CacheSplit(Component):
    name = "cachesplit"
