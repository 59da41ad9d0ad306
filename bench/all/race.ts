// A race is one piece of work, done by aec and by its peers in alternating rounds.
import { median } from "../timing.ts";

/** A side that is ready to run, in a process of its own. */
export interface Runner {
  /** Works for about this long, and gives the milliseconds that one piece of work took. */
  round(milliseconds: number): Promise<number>;
  /** Gives its peak memory in megabytes. */
  stop(): Promise<number>;
}

export interface Side {
  name: string;
  start(): Promise<Runner>;
}

export interface Result {
  name: string;
  milliseconds: number;
  megabytes: number;
}

/** One line of the table: aec beside the fastest of the peers whose names match, or beside a fixed time. */
export interface Goal {
  against: RegExp | { milliseconds: number };
  /** The least that the peer's time over aec's should be. */
  ratio?: number;
}

export interface Race {
  name: string;
  goals: Goal[];
  /** For work that takes seconds. */
  rounds?: number;
  /** aec's comes first. Work that only a peer needs waits for its `start`. */
  sides(): Promise<Side[]>;
  /** A remark for the table. `failed` makes the goals unmet, whatever the times. */
  review?(results: Result[]): Promise<{ note: string; failed?: boolean }>;
}

export async function runSides(sides: Side[], rounds: number, milliseconds: number): Promise<Result[]> {
  const runners = await Promise.all(sides.map((side) => side.start()));
  const times = sides.map((): number[] => []);
  for (let round = 0; round < rounds; round++)
    for (const [index, runner] of runners.entries()) times[index].push(await runner.round(milliseconds));
  const peaks = await Promise.all(runners.map((runner) => runner.stop()));
  return sides.map(({ name }, index) => ({
    name,
    milliseconds: median(times[index]),
    megabytes: peaks[index],
  }));
}
