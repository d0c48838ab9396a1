"""The names of Claude Code's tools."""

from cgtui.agents.agent import CallKind

BASH, READ, WRITE, GREP, GLOB = "Bash", "Read", "Write", "Grep", "Glob"
MCP = "mcp__"  # how the name of an MCP server's tool starts; the server's name follows
SKILL = "Skill"
SHELL_OUTPUT = (BASH, "BashOutput", "TaskOutput")  # whose results are what a command printed
DELEGATING = ("Agent", "Task")
INSTRUCTING = ("AskUserQuestion", "ExitPlanMode", SKILL)  # whose results tell the agent what to do
MESSAGING = (*DELEGATING, *INSTRUCTING, "EnterPlanMode", "SendMessage")  # whose results are prose

KINDS = {
    **dict.fromkeys((READ, "NotebookRead"), CallKind.READ),
    **dict.fromkeys(("Edit", "MultiEdit", WRITE, "NotebookEdit"), CallKind.EDIT),
    **dict.fromkeys((GREP, GLOB), CallKind.SEARCH),
    BASH: CallKind.SHELL,
}
