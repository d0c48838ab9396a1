from cgtui.components.contract import Component


class SearchFold(Component):
    name = "searchfold"
