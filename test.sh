#!/usr/bin/env bash
# Runs the tests, after setting up .venv if need be. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
tools/make-venv requirements.txt requirements-dev.txt
exec .venv/bin/python -m pytest "$@"
