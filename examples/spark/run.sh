#!/usr/bin/env bash
# Installs Spark from conda-forge, runs the job on two executors on loopback, and checks its output.
set -euo pipefail
cd "$(dirname "$0")/../.."
bash scripts/setup-python.sh spark
npm run --silent build >/dev/null
prefix="$PWD/.tools/spark"
export PATH="$prefix/bin:$PATH" JAVA_HOME="$prefix/lib/jvm" SPARK_SCALA_VERSION=2.13
SPARK_HOME="$(python -c 'import pyspark; print(pyspark.__path__[0])')" exec python examples/spark/check.py
