"""The screens.

To add one, write `class NameScreen(Page[int])` in `name.py`, taking the `InspectorState`, and add to
`actions.py` an `Action("inspector.name", KEY, HELP, runs="open('name')")`.
"""
