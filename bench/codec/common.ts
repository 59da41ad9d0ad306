import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { AEC, type Run, timed } from "../timing.ts";

export const OUT = "bench/out/codec";
mkdirSync(OUT, { recursive: true });

export interface VectorSet {
  name: string;
  bytes: number;
  train: string;
  test: string;
  bundle: string;
}

export interface PeerResult {
  method: string;
  bytes: number;
  error: number;
  recall: number;
  trainSeconds: number;
  encodeRate: number;
}

/** From the command line: the data folder, then `sift` or `clip` for one set only. */
export function vectorSets([folder, only] = process.argv.slice(2)): VectorSet[] {
  if (!folder) throw new Error("Name the folder that holds vectors/sift-train.npy and the like.");
  return Object.entries({ sift: 32, clip: 64 })
    .filter(([name]) => name === (only ?? name))
    .map(([name, bytes]) => {
      const [train, test] = ["train", "test"].map((part) => join(folder, "vectors", `${name}-${part}.npy`));
      return { name, bytes, train, test, bundle: `${OUT}/${name}.aec` };
    });
}

export function aec(...words: string[]): Run {
  return timed(...AEC, ...words);
}

export function compileSet({ bytes, train, bundle }: VectorSet): Run {
  return aec(
    "compile",
    "--preset=codec",
    `--bytes=${bytes}`,
    `--data=${train}`,
    `--out=${bundle}`,
    "--force",
  );
}

export function compiled(set: VectorSet): string {
  if (!existsSync(set.bundle)) compileSet(set);
  return set.bundle;
}

/**
 * OpenBLAS picks its own kernels, whatever the shell says. As installed, its threads compete with faiss's own, and
 * faiss is much faster with one of them.
 */
export function faissEnvironment(asInstalled = false): string[] {
  return [
    "env",
    "-u",
    "OPENBLAS_CORETYPE",
    "-u",
    "OPENBLAS_L2_SIZE",
    ...(asInstalled ? [] : ["OPENBLAS_NUM_THREADS=1"]),
  ];
}

export function faiss(
  { train, test }: VectorSet,
  method: string,
  sizes: number[],
  options: string[] = [],
  asInstalled = false,
): PeerResult[] {
  const env = faissEnvironment(asInstalled);
  const script = [".tools/faiss/bin/python", "bench/peers/faiss_codec.py", ...options, train, test, method];
  const { stdout } = timed(...env, ...script, ...sizes.map(String));
  return stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}
