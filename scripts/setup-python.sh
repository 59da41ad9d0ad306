#!/usr/bin/env bash
# Installs one of the Python environments that tests and benchmarks drive, from conda-forge, as .tools/NAME.
set -euo pipefail
cd "$(dirname "$0")/.."

case "${1:-}" in
  onnx) packages=(onnx onnxruntime) ;;
  arrow) packages=(pyarrow numpy) ;;
  torch) packages=(pytorch-cpu onnx) ;;
  jax) packages=(jax) ;;
  sklearn) packages=(scikit-learn pandas) ;;
  ruff) packages=(ruff) ;;
  faiss) packages=(faiss-cpu=1.7.4 "numpy<2" "libblas=*=*openblas") ;;
  spark) packages=(pyspark openjdk=17 pyarrow) ;;
  *) echo "Usage: $0 onnx|arrow|torch|jax|sklearn|ruff|faiss|spark" >&2; exit 2 ;;
esac
command -v micromamba >/dev/null || { echo "$0 needs micromamba on the PATH." >&2; exit 1; }
[ -x ".tools/$1/bin/python" ] ||
  micromamba create --yes --quiet --prefix "$PWD/.tools/$1" --channel conda-forge python=3.11 "${packages[@]}"
