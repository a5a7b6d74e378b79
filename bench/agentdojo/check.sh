#!/bin/sh
# Lints, type-checks and tests the harness. Only the first install needs a network.
set -eu
cd "$(dirname "$0")"
. ./environment.sh
ruff check
ruff format --check
mypy
pytest -q
