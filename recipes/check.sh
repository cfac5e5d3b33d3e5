#!/usr/bin/env bash
# Installs everything into .venv, then lints, type-checks and tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

[ -x .venv/bin/pip ] || python3 -m venv .venv
export PATH="$PWD/.venv/bin:$PATH"
pip install --quiet torch==2.13.0
pip install --quiet --editable ".[dev]"

ruff check .
ruff format --check .
find recipes .ci -type f \( -name '*.sh' -o -name run \) -exec shellcheck --external-sources {} +
mypy secli
pytest --numprocesses auto --dist worksteal "$@"
