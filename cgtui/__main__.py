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
        from cgtui import cli

        cli.main(prog_name="cgtui")


if __name__ == "__main__":
    main()
