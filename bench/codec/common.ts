import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";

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
export function vectorSets(): VectorSet[] {
  const [folder, only] = process.argv.slice(2);
  if (!folder) throw new Error("Name the folder that holds vectors/sift-train.npy and the like.");
  return Object.entries({ sift: 32, clip: 64 })
    .filter(([name]) => name === (only ?? name))
    .map(([name, bytes]) => {
      const [train, test] = ["train", "test"].map((part) => join(folder, "vectors", `${name}-${part}.npy`));
      return { name, bytes, train, test, bundle: `${OUT}/${name}.aec` };
    });
}

/** It needs GNU time. */
export function timed(
  command: string[],
  env = process.env,
): { seconds: number; megabytes: number; stdout: string } {
  const { status, stdout, stderr, error } = spawnSync("time", ["-f", "%e %M", ...command], {
    encoding: "utf8",
    env,
  });
  if (status !== 0) throw error ?? new Error(stderr);
  const [seconds, kibibytes] = (stderr.trim().split("\n").at(-1) as string).split(" ").map(Number);
  return { seconds, megabytes: (kibibytes * 1024) / 1e6, stdout };
}

export function aec(...words: string[]): ReturnType<typeof timed> {
  return timed([process.execPath, "dist/compiler/9-cli/main.js", ...words]);
}

export function compileSet({ bytes, train, bundle }: VectorSet): ReturnType<typeof timed> {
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
export function faiss(
  { train, test }: VectorSet,
  method: string,
  sizes: number[],
  options: string[] = [],
  asInstalled = false,
): PeerResult[] {
  const { OPENBLAS_CORETYPE: _core, OPENBLAS_L2_SIZE: _cache, ...plain } = process.env;
  const env = asInstalled ? plain : { ...plain, OPENBLAS_NUM_THREADS: "1" };
  const script = [".tools/faiss/bin/python", "bench/peers/faiss_codec.py", ...options, train, test, method];
  const { stdout } = timed([...script, ...sizes.map(String)], env);
  return stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}
