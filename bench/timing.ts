// Whole commands, timed with GNU time.
import { spawnSync } from "node:child_process";

export const AEC = [process.execPath, "dist/compiler/9-cli/main.js"];

export interface Run {
  seconds: number;
  megabytes: number;
  stdout: string;
}

export function timed(...command: string[]): Run {
  const { status, stdout, stderr, error } = spawnSync("time", ["-f", "%e %M", ...command], {
    encoding: "utf8",
  });
  if (status !== 0) throw error ?? new Error(stderr);
  const [seconds, kibibytes] = (stderr.trim().split("\n").at(-1) as string).split(" ").map(Number);
  return { seconds, megabytes: (kibibytes * 1024) / 1e6, stdout };
}

export function median(runs: Run[]): number {
  return runs.map(({ seconds }) => seconds).sort((a, b) => a - b)[Math.floor(runs.length / 2)];
}
