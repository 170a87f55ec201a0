"""What a policy can do, and each agent's tool for it."""

import json
import re
from dataclasses import dataclass, field

from .request import Request


@dataclass
class Say:
    text: str


@dataclass
class Call:
    """A tool by the agent's own name. Text in place of arguments is for Codex's free-form tools."""

    name: str
    arguments: dict[str, object] | str
    namespace: str | None = None


@dataclass
class Shell:
    command: str


@dataclass
class Read:
    path: str


@dataclass
class UseMcp:
    server: str
    tool: str
    arguments: dict[str, object] = field(default_factory=dict)


@dataclass
class UseSkill:
    name: str


@dataclass
class Delegate:
    """Starts a subagent, whose prompt holds `task`."""

    task: str


@dataclass
class Refuse:
    status: int
    message: str


@dataclass
class Break:
    """Streams `text`, and closes the connection before the reply's end."""

    text: str


@dataclass
class Stall:
    """Streams `text`, and then sends nothing until the client leaves. Without text, not even headers."""

    text: str = ""


Action = Shell | Read | UseMcp | UseSkill | Delegate
Move = Say | Call | Action | Refuse | Break | Stall


def call_for(action: Action, request: Request) -> Call:
    if "Bash" in request.tools:
        return claude_code(action)
    if "read_bash" in request.tools:
        return copilot(action)
    return opencode(action) if "bash" in request.tools else codex(action, request)


def claude_code(action: Action) -> Call:
    match action:
        case Shell(command):
            return Call("Bash", {"command": command})
        case Read(path):
            return Call("Read", {"file_path": path})
        case UseMcp(server, tool, arguments):
            return Call(f"mcp__{server}__{tool}", arguments)
        case UseSkill(name):
            return Call("Skill", {"skill": name})
        case Delegate(task):
            return Call("Agent", {"description": "Help", "prompt": task, "run_in_background": False})


def opencode(action: Action) -> Call:
    match action:
        case Shell(command):
            return Call("bash", {"command": command, "description": "Run it"})
        case Read(path):
            return Call("read", {"filePath": path})
        case UseMcp(server, tool, arguments):
            return Call(f"{server}_{tool}", arguments)
        case UseSkill(name):
            return Call("skill", {"name": name})
        case Delegate(task):
            return Call("task", {"description": "Help", "prompt": task, "subagent_type": "general"})


def copilot(action: Action) -> Call:
    match action:
        case Shell(command):
            return Call("bash", {"command": command, "description": "Run it"})
        case Read(path):
            return Call("view", {"path": path})
        case UseMcp(server, tool, arguments):
            return Call(f"{server}-{tool}", arguments)
        case UseSkill(name):
            return Call("skill", {"skill": name})
        case Delegate(task):
            kind = "general-purpose"
            return Call("task", {"name": "help", "description": "Help", "prompt": task, "agent_type": kind})


def codex(action: Action, request: Request) -> Call:
    match action:
        case Shell(command):
            call = Call("exec_command", {"cmd": command, "login": False})
        case Read(path):
            return codex(Shell(f"cat {path}"), request)
        case UseMcp(server, tool, arguments):
            call = Call(tool, arguments, f"mcp__{server.replace('-', '_')}")
        case UseSkill(name):
            return codex(Read(f"~/.agents/skills/{name}/SKILL.md"), request)
        case Delegate(task) if "collaboration" in request.tools:
            return Call("spawn_agent", {"task_name": "help", "message": task, "fork_turns": "none"}, "collaboration")
        case Delegate(task):
            return Call("spawn_agent", {"message": task}, "multi_agent_v1")
    if "exec" not in request.tools:
        return call
    # Its own models call every tool from a script.
    name = re.sub(r"\W", "_", "__".join(filter(None, [call.namespace, call.name])))
    return Call("exec", f"const got = await tools.{name}({json.dumps(call.arguments)}); text(got.output ?? got)")
