"""The screens.

To add one, write `class LongRepliesScreen(Page[int])` in `long_replies.py`. It takes the `InspectorState`,
and yields its widgets from `compose_body`. Calling `dismiss(entry.position)` closes it and goes to that turn.
Then add `Action("inspector.long_replies", KEY, HELP, runs="open('long_replies')")` to `actions.py`.
`cache.py` is a short example, and `TableList` shows a `Table` with a cursor.
"""
