from cgtui.components.anchors import SparesAnchors
from cgtui.components.filter_spec import Filter


class CmdFilter(SparesAnchors):
    name = "cmdfilter"
    filters: tuple[Filter, ...] = ()
