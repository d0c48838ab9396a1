"""The screens.

To add one, write `class LongRepliesScreen(FollowingPage)` in `long_replies.py`. It yields its widgets from
`compose_body` and fills them in `catch_up`. Calling `dismiss(entry.position)` closes it at that turn.
Then add `Action("inspector.long_replies", KEY, HELP, runs="open('long_replies')")` to `actions.py`.
`cache.py` is a short example, and `TableList` shows a `Table` with a cursor.
"""
