#!/usr/bin/env bash
# Installs everything into .venv, then lints, type-checks and tests. Arguments go to pytest.
# A .venv of another Python than .python-version's is replaced.
set -euo pipefail
cd "$(dirname "$0")/.."

version=$(<.python-version)
if [[ $(.venv/bin/pip --version 2>/dev/null) != *"(python $version)" ]]; then
    if "python$version" --version &>/dev/null; then
        "python$version" -m venv --clear .venv
    elif uv --version &>/dev/null; then
        uv venv --clear --seed --python "$version" .venv
    else
        echo "check.sh needs Python $version: install it, or uv (pipx install uv), which fetches it" >&2
        exit 1
    fi
fi
export PATH="$PWD/.venv/bin:$PATH"
pip install --quiet --editable ".[dev]"

ruff check .
ruff format --check .
find recipes .ci -type f \( -name '*.sh' -o -name run \) -exec shellcheck --external-sources {} +
mypy secli
lint-imports --no-logo --no-cache
pytest --numprocesses auto --dist worksteal "$@"
