#!/usr/bin/env bash
# Sets up the real @tensorflow/tfjs-node-gpu on Linux without its download of libtensorflow: the library
# comes from conda-forge (a CPU build), and the package's own binding is compiled against it.
# Needs micromamba and g++. `npm install` and `npm ci` remove the package again; rerun this after them.
set -euo pipefail
cd "$(dirname "$0")/.."

for program in micromamba g++; do
  command -v "$program" >/dev/null || { echo "setup:tfjs needs $program on the PATH." >&2; exit 1; }
done

tensorflow="$PWD/.tools/libtensorflow"
package=node_modules/@tensorflow/tfjs-node-gpu
node_headers="$(dirname "$(node -p process.execPath)")/../include/node"

# Later builds need a newer libstdc++ than Debian 12's.
[ -e "$tensorflow/lib/libtensorflow.so" ] ||
  micromamba create --yes --quiet --prefix "$tensorflow" --channel conda-forge 'libtensorflow=2.15.0=cpu*'
[ -d "$package" ] || {
  # A peer dependency is not installed under its own name, so it comes in through a folder of its own.
  npm install --prefix "$tensorflow/npm" --ignore-scripts @tensorflow/tfjs-node-gpu@4.22.0
  mkdir -p "$(dirname "$package")"
  ln -sfn "$tensorflow/npm/$package" "$package"
}

mkdir -p "$package/lib/napi-v8"
g++ -std=c++17 -O2 -shared -fPIC -DNAPI_VERSION=8 "$package"/binding/*.cc \
  -I"$node_headers" -I"$tensorflow/include" -L"$tensorflow/lib" -Wl,-rpath,"$tensorflow/lib" \
  -ltensorflow -ltensorflow_framework -o "$package/lib/napi-v8/tfjs_binding.node"

TF_CPP_MIN_LOG_LEVEL=2 node -e '
  const tf = require("@tensorflow/tfjs-node-gpu");
  console.log(`tfjs is ready: backend ${tf.getBackend()}, ${tf.backend().isUsingGpuDevice ? "GPU" : "CPU"}.`);'
