#!/usr/bin/env bash
# Installs secli, without PyTorch, and cleans the sample into enhanced/.
# The environment is .venv, or the folder of the clone that the argument names.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=$PWD/${1:-.venv}

# From outside the clone, where pyenv would insist on the Python of .python-version.
[ -x "$venv/bin/pip" ] || (cd / && python3 -m venv "$venv")
"$venv/bin/pip" install --quiet --editable .
"$venv/bin/secli" enhance recipes/sample/noisy -o enhanced --overwrite
