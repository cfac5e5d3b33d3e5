"""The manual pages, the help, shell completion and the docs' links."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import click
import pytest

from secli.cli import main

ROOT = Path(__file__).parents[2]
GENERATOR = runpy.run_path(str(ROOT / "man" / "generate.py"))


def test_manual_pages_are_current():
    stored = {path.name: path.read_text() for path in (ROOT / "man").glob("*.1")}
    assert stored == GENERATOR["pages"](), "run: python man/generate.py"


def test_every_help_ends_with_an_example_of_its_command():
    for context in GENERATOR["contexts"](click.Context(main, info_name="secli")):
        last_paragraph = context.get_help().split("\n\n")[-1]
        assert last_paragraph.startswith("  Example:")
        assert context.command_path in last_paragraph


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "secli", "--help"]
    imported = set(subprocess.run(command, capture_output=True, text=True).stderr.split())
    assert "click" in imported
    assert not imported & {"numpy", "torch", "llvmlite", "rich", "av", "pydantic"}


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("secli enh", "enhance"),
        ("secli enhance --lim", "--limit-db"),
        ("secli stream -m de", "default"),
    ],
)
def test_shell_completion(typed, offered):
    asked = {
        "_SECLI_COMPLETE": "bash_complete",
        "COMP_WORDS": typed,
        "COMP_CWORD": str(typed.count(" ")),
    }
    answer = subprocess.check_output(
        [sys.executable, "-m", "secli"], env=os.environ | asked, text=True
    )
    assert answer.split() == [f"plain,{offered}"]


def test_links_between_pages_lead_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [
        (page, x) for page in pages for x in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    ]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
