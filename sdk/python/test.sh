#!/bin/sh
# Lints, type-checks and tests the SDK. Arguments go to pytest.
set -eu
cd "$(dirname "$0")"
exec ./env.sh sh -euc '
	ruff format --check --config pyproject.toml . ../../bench/python
	ruff check --config pyproject.toml . ../../bench/python
	mypy
	pytest "$@"
' test.sh "$@"
