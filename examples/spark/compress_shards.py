"""Compresses each Parquet shard of a folder with `aec`, one Spark task a shard.

Usage: spark-submit compress_shards.py BUNDLE SHARDS OUT [options of `aec compress`]

Every executor must see the three paths, and have `aec` on its PATH or named in AEC.
"""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

from pyspark import TaskContext
from pyspark.sql import SparkSession

AEC = shlex.split(os.environ.get("AEC", "aec"))
RECORD = "_JOB.json"


def aec(*words):
    result = subprocess.run([*AEC, *map(str, words)], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(result.stderr.strip() or f"aec ended with {result.returncode}")
    return result.stdout


def compress(bundle, shard, target, options):
    """Safe to run twice, even at once: aec renames a whole file into place, and gives the same bytes each time."""
    if target.exists() and target.stat().st_mtime >= shard.stat().st_mtime:
        return "kept"
    aec("compress", bundle, shard, "--out", target, "--threads", TaskContext.get().cpus(), *options)
    return "written"


def claim(out, job):
    """Finished files are kept by a later run, so it must be the same job."""
    out.mkdir(parents=True, exist_ok=True)
    record = out / RECORD
    if record.exists() and json.loads(record.read_text()) == job:
        return
    if record.exists() or any(out.iterdir()):
        sys.exit(f"{out} holds the output of another model, input or options. Choose another folder.")
    record.write_text(json.dumps(job))


def main():
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    bundle, shards, out = (Path(path).resolve() for path in sys.argv[1:4])
    options = sys.argv[4:]
    found = (path.relative_to(shards) for path in shards.rglob("*.parquet") if path.is_file())
    names = sorted(name for name in found if not any(part[0] in "._" for part in name.parts))
    if not names:
        sys.exit(f"{shards} holds no Parquet file.")
    model = json.loads(aec("inspect", bundle, "--json")).get("name")
    claim(out, {"model": model, "shards": str(shards), "options": options})
    (out / "_SUCCESS").unlink(missing_ok=True)

    with SparkSession.builder.appName("aec compress").getOrCreate() as spark:
        tasks = spark.sparkContext.parallelize(names, len(names))
        outcomes = tasks.map(
            lambda name: compress(bundle, shards / name, out / name.with_suffix(".aecz"), options)
        ).collect()

    # What a task that was killed outright had begun to write.
    for partial in out.rglob(".*.partial"):
        partial.unlink(missing_ok=True)
    (out / "_SUCCESS").touch()
    print(f"{outcomes.count('written')} written, {outcomes.count('kept')} kept")


if __name__ == "__main__":
    main()
