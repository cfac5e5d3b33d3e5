#!/usr/bin/env bash
# Installs secli into .venv, without PyTorch, and cleans the sample into enhanced/.
set -euo pipefail
cd "$(dirname "$0")/.."

[ -x .venv/bin/pip ] || python3 -m venv .venv
.venv/bin/pip install --quiet --editable .
.venv/bin/secli enhance recipes/sample/noisy -o enhanced --overwrite
