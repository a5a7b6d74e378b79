#!/bin/sh
# Plays AgentDojo, and prints the tables of docs/evaluation.md. See --help.
set -eu
cd "$(dirname "$0")"
. ./environment.sh
exec python -m dojo "$@"
