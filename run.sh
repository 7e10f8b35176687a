#!/usr/bin/env bash
# Runs the default validation into results/, after setting up .venv if need be.
# Usage: ./run.sh [RANKS] [SOC] [options of `rankproof run`]
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
"$root/tools/make-venv" requirements.txt
rankproof=$root/.venv/bin/rankproof

ranks='' soc=''
if [[ ${1:-} == [0-9]* ]]; then ranks=$1 && shift; fi
if [[ ${1:-} == [!-]* ]]; then soc=$1 && shift; fi

"$rankproof" run ${ranks:+--ranks "$ranks"} ${soc:+--soc "$soc"} "$@"
if [[ $soc ]]; then
  "$rankproof" demo --soc "$soc" ${ranks:+--ranks "${ranks##*,}"}
fi
