"""The `cgtui` command's entry point."""

import os
import sys


def main() -> None:
    # The client asks for the status line every few seconds, and loading click would double its time.
    if sys.argv[1:] == ["statusline"] and not os.isatty(0):
        from cgtui.agents.claude.status_line import print_line

        if limits := print_line():
            from cgtui.store.status_limits import keep_status_limits

            keep_status_limits(limits)
    else:
        import atexit
        import gc

        gc.set_threshold(100_000)  # imports and sessions make many objects and little garbage
        atexit.register(gc.freeze)  # a last collection would only delay the exit
        from cgtui import cli

        cli.main(prog_name="cgtui")


if __name__ == "__main__":
    main()
