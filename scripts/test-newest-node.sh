#!/usr/bin/env bash
# Runs the tests on the newest Node that conda-forge has, installed as .tools/node. Arguments go to vitest.
set -euo pipefail
cd "$(dirname "$0")/.."

command -v micromamba >/dev/null || { echo "$0 needs micromamba on the PATH." >&2; exit 1; }
[ -x .tools/node/bin/node ] && action=update || action=create
micromamba "$action" --yes --quiet --prefix "$PWD/.tools/node" --channel conda-forge nodejs

export PATH="$PWD/.tools/node/bin:$PATH"
echo "Node $(node --version)"
npm test -- "$@"
