// A worker's half of the exchange that sides.ts starts. It blocks between rounds, so that it takes no time from others.
import { readSync, writeSync } from "node:fs";
import { pace } from "../pace.ts";

/** The length of the next round. The process ends when there are no more. */
export function nextRound(): number {
  const line = Buffer.alloc(64);
  const length = readSync(0, line);
  return length > 0 ? Number(line.toString("utf8", 0, length)) : process.exit();
}

/** It first lets threads that spin after their work fall asleep. */
export function report(milliseconds: number): void {
  for (let busy = true; busy; ) {
    const before = process.cpuUsage();
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
    const { user, system } = process.cpuUsage(before);
    busy = user + system > 2000;
  }
  writeSync(1, `${milliseconds}\n`);
}

/** A call of `work` does so many `pieces`. */
export async function serve(work: () => unknown, pieces = 1): Promise<never> {
  for (;;) report((await pace(work, nextRound())) / pieces);
}
