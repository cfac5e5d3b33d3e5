"""The `secli` command. Each subcommand is a module that imports its heavy parts only when run."""

import atexit
import gc
import os
import sys
from importlib import import_module
from typing import Any

import click

from secli.cli.streams import prepare_streams
from secli.errors import SecliError, describe
from secli.version import __version__

COMMANDS = (
    "enhance",
    "stream",
    "models",
    "measure-latency",
    "prepare-data",
    "train",
    "export",
    "search",
    "score",
    "report",
)
_EXTRA_OF_PACKAGE = {
    **dict.fromkeys(("torch", "tomli_w"), "train"),
    **dict.fromkeys(("pesq", "pystoi", "speechmos", "threadpoolctl"), "score"),
    **dict.fromkeys(("matplotlib", "jinja2"), "report"),
    **dict.fromkeys(("onnx", "onnx_ir", "onnxruntime", "onnxscript"), "onnx"),
    **dict.fromkeys(("filelock", "pydantic", "scipy"), "data"),
    **dict.fromkeys(("transformers", "rapidfuzz"), "asr"),
    **dict.fromkeys(("skimage", "sklearn"), "video"),
    "distributed": "cluster",
    "ziglang": "zig",
}
_EXTRA_OF_COMMAND = {"enhance": "video", "train": "train", "search": "video", "score": "score"}
# setup.cfg leaves these out on later Pythons.
_NEEDS_PYTHON_3_14 = {"onnxruntime": "onnxruntime", "skimage": "scikit-image"}


def _how_to_get(package: str, command: str) -> str:
    extra = _EXTRA_OF_PACKAGE[package]
    if (package, command) == ("torch", "score"):
        extra = "asr"
    is_apart = extra in ("asr", "cluster", "onnx", "zig") or package == "pesq"
    if not is_apart or (extra, command) == ("onnx", "score"):
        # The package is part of its command's extra.
        extra = _EXTRA_OF_COMMAND.get(command, extra)
    install = f'in secli\'s folder, run: pip install ".[{extra}]"'
    if package in _NEEDS_PYTHON_3_14 and sys.version_info >= (3, 15):
        return f"this needs Python 3.14, for {_NEEDS_PYTHON_3_14[package]}; with 3.14, {install}"
    return f"this needs {package}; {install}"


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        name = cmd_name.replace("-", "_")
        command: click.Command = getattr(import_module(f"secli.cli.{name}"), name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except (SecliError, OSError, MemoryError) as error:
            message = describe(error)
        except ModuleNotFoundError as error:
            package = str(error.name).partition(".")[0]
            if package not in _EXTRA_OF_PACKAGE:
                raise
            message = _how_to_get(package, str(ctx.invoked_subcommand))
        from secli.console import say

        say(f"secli: {message}")
        raise click.exceptions.Exit(1)


@click.group(
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
    epilog="\b\nExample:\n  secli enhance noisy/ -o enhanced/",
)
@click.version_option(__version__)
def main() -> None:
    """Take the noise out of speech.

    Commands write records as JSON Lines to stdout, and read them from a manifest or from '-'.
    """
    prepare_streams()
    # Parallel work is split by file; OpenBLAS's idle threads would only slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    """Collecting the imported modules on the way out takes a seventh of a short run."""
    # Triton, which PyTorch's optimisers import, would list its uncollected objects as leaks.
    if "triton" not in sys.modules:
        gc.freeze()
