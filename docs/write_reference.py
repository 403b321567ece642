"""Writes reference.md from the help and the docstrings. A test keeps it current."""

import inspect
import re
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer

import tiercnn
from tiercnn.cli.main import application
from tiercnn.inference.model import Model

PAGE = Path(__file__).with_name("reference.md")
HEAD = """# Reference

`python docs/write_reference.py` makes this page from `--help` and the docstrings.
[What the commands give](outputs.md) describes their results.
"""


def _row(parameter) -> str:
    is_flag = parameter.opts[0].startswith("-")
    value = "" if getattr(parameter, "is_flag", False) else parameter.metavar or ""
    kind = parameter.type_descriptor.annotation
    choices = "|".join(get_args(kind)) if get_origin(kind) is Literal else ""
    names = ", ".join([*parameter.opts, *parameter.secondary_opts]) if is_flag else ""
    spelled = f"{names} {value or choices}".strip() or parameter.name.upper()
    return "| `{}` | {} |".format(spelled.replace("|", "\\|"), parameter.help or "")


def _table(rows) -> str:
    return "\n".join(["| argument | meaning |", "|---|---|", *rows]) + "\n" if rows else ""


def _commands() -> list[str]:
    commands, parts, shared = {}, [], {}
    for name, command in typer.main.get_command(application()).commands.items():
        inner = getattr(command, "commands", {"": command})
        commands |= {f"{name} {sub}".strip(): each for sub, each in inner.items()}
    for name, command in commands.items():
        own, groups = [], {}
        for parameter in command.params:
            panel = getattr(parameter, "rich_help_panel", None) or ""
            if group := next((x for x in ("Reading", "Settings") if panel.startswith(x)), None):
                shared.setdefault(group, {})[parameter.name] = _row(parameter)
                groups[group] = f"[{group.lower()} flags](#{group.lower()}-flags)"
            else:
                own.append(_row(parameter))
        more = f" It also takes {' and '.join(groups.values())}." if groups else ""
        parts += [f"### tiercnn {name}\n\n{command.help}{more}\n", _table(own)]
    for group, rows in shared.items():
        parts += [f"### {group} flags\n\nA command's `--help` shows which of these it takes.\n"]
        parts += [_table(list(rows.values()))]
    return parts


def _described(name: str, thing) -> str:
    names = [x for x in inspect.signature(thing).parameters.values() if x.name != "self"]
    plain = [x.replace(annotation=x.empty) for x in names]
    text = inspect.getdoc(thing).replace("Args:\n", "")
    text = re.sub(
        r"(?m)^    (\w[\w, ]*(?:\n {8}\w[\w, ]*)?):",
        lambda x: f"- `{' '.join(x[1].split())}`:",
        text,
    )
    text = re.sub("(?m)^ +", "  ", text)
    return f"### {name}\n\n`{name}{inspect.Signature(plain)}`\n\n{text}\n"


def _python() -> list[str]:
    public = {name: getattr(tiercnn, name) for name in sorted(tiercnn.__all__)}
    parts = [_described(name, x) for name, x in public.items() if inspect.isfunction(x)]
    for kind in (tiercnn.TextClassifier, tiercnn.TextRegressor, Model):
        parts += [] if kind is Model else [_described(kind.__name__, kind)]
        methods = (x for x in vars(kind).items() if inspect.isfunction(x[1]) and x[0][0] != "_")
        parts += [_described(f"{kind.__name__}.{name}", x) for name, x in methods]
    return parts


def reference() -> str:
    return "\n".join(filter(None, [HEAD, "## Commands\n", *_commands(), "## Python\n", *_python()]))


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
