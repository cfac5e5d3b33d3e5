"""Writes the manual pages from the commands' own help: python man/generate.py"""

import inspect
from collections.abc import Iterator
from pathlib import Path

import click

from secli import __version__
from secli.cli import main


def roff(text: str) -> str:
    escaped = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    ascii_only = "".join(c if c.isascii() else rf"\[u{ord(c):04X}]" for c in escaped)
    return "\n".join(rf"\&{line}" if line[:1] == "." else line for line in ascii_only.splitlines())


def contexts(context: click.Context) -> Iterator[click.Context]:
    """A command's context, then those of all the commands under it."""
    yield context
    if isinstance(group := context.command, click.Group):
        for name in group.list_commands(context):
            yield from contexts(click.Context(group.get_command(context, name), context, name))


def page_name(context: click.Context) -> str:
    return context.command_path.replace(" ", "-")


def summary(context: click.Context) -> str:
    return roff(context.command.get_short_help_str(limit=200))


def page(context: click.Context) -> Iterator[str]:
    command, name = context.command, page_name(context)
    yield f'.TH {name.upper()} 1 "" "secli {__version__}"'
    yield from (".SH NAME", rf"{roff(name)} \- {summary(context)}")
    yield from (".SH SYNOPSIS", f".B {roff(context.command_path)}")
    yield roff(" ".join(command.collect_usage_pieces(context)))
    yield ".SH DESCRIPTION"
    yield "\n.PP\n".join(map(roff, inspect.cleandoc(command.help).split("\n\n")))
    yield ".SH OPTIONS"
    for option in command.get_params(context):
        if isinstance(option, click.Option):
            flags, meaning = option.get_help_record(context)
            yield from (".TP", f".B {roff(flags)}", roff(meaning))
    children = [other for other in contexts(context) if other.parent is context]
    if children:
        yield ".SH COMMANDS"
        for child in children:
            yield from (".TP", f".BR {roff(page_name(child))} (1)", summary(child))
    examples = inspect.cleandoc(command.epilog.partition("Example:")[2])
    yield from (".SH EXAMPLES", ".nf", roff(examples), ".fi")
    yield from (
        ".SH EXIT STATUS",
        "0 if everything was done, 1 if anything failed, 2 for wrong usage.",
    )
    if context.parent:
        yield from (".SH SEE ALSO", f".BR {roff(page_name(context.parent))} (1)")


def pages() -> dict[str, str]:
    root = click.Context(main, info_name="secli", **main.context_settings)
    return {f"{page_name(x)}.1": "\n".join(page(x)) + "\n" for x in contexts(root)}


if __name__ == "__main__":
    folder = Path(__file__).parent
    for stale in folder.glob("*.1"):
        stale.unlink()
    for file_name, text in pages().items():
        (folder / file_name).write_text(text)
