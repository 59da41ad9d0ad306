// The kinds of process that a side can be.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { dirname, relative, resolve } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { build } from "rolldown";
import { peakMegabytes, type Run, TIME, timed } from "../timing.ts";
import type { Side } from "./race.ts";

export const OUT = "bench/out/all";
const WARM_UP_MILLISECONDS = 300;

/** Worked out as a side starts, so that a side that is left out costs nothing. */
type Arguments = () => Promise<string[]> | string[];

/** A whole command for each round. `millisecondsOf` may leave out work that only the benchmark asks of it. */
export function command(
  name: string,
  words: Arguments,
  millisecondsOf = (run: Run): number => 1000 * run.seconds,
): Side {
  const runs: Run[] = [];
  let given: string[];
  const runner = {
    async round() {
      runs.push(timed(...given));
      return millisecondsOf(runs[runs.length - 1]);
    },
    stop: async () => Math.max(...runs.map(({ megabytes }) => megabytes)),
  };
  return {
    name,
    async start() {
      given = await words();
      return runner;
    },
  };
}

/** A process that stays: it answers each line of milliseconds with a line of its time for one piece of work. */
export function worker(name: string, words: Arguments): Side {
  return {
    name,
    async start() {
      const child = spawn(TIME[0], [...TIME.slice(1), ...(await words())]);
      const [stderr, closed] = [text(child.stderr), once(child, "close")];
      const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
      const round = async (milliseconds: number): Promise<number> => {
        child.stdin.write(`${milliseconds}\n`);
        const { value, done } = await lines.next();
        if (done) throw new Error(`${name} failed:\n${await stderr}`);
        return Number(value);
      };
      await round(WARM_UP_MILLISECONDS);
      return {
        round,
        async stop() {
          child.stdin.end();
          await closed;
          return peakMegabytes(await stderr);
        },
      };
    },
  };
}

export function python(environment: string, script: string): string[] {
  return [`.tools/${environment}/bin/python`, "-W", "ignore", `bench/peers/${script}.py`];
}

export function pythonWorker(name: string, environment: string, script: string, given: Arguments): Side {
  return worker(name, async () => [...python(environment, script), ...(await given())]);
}

/** A file of workers/, as plain JavaScript that imports the built package: a loader would add time and memory. */
export function nodeWorker(name: string, script: string, given: Arguments): Side {
  return worker(name, async () => {
    const file = `${OUT}/workers/${script}.js`;
    const resolveId = (id: string, importer = "."): { id: string; external: "absolute" } | undefined => {
      const path = relative(".", resolve(dirname(importer), id));
      if (/^(compiler|runtime|schemas)\//.test(path))
        return { id: resolve("dist", path.replace(/ts$/, "js")), external: "absolute" };
      return /^[.\0/]/.test(id) ? undefined : { id, external: "absolute" };
    };
    await build({
      input: `./bench/all/workers/${script}.ts`,
      platform: "node",
      plugins: [{ name: "built package", resolveId }],
      output: { file },
    });
    const flags = process.env.AEC_PROFILE && name === "aec" ? ["--cpu-prof", `--cpu-prof-dir=${OUT}`] : [];
    return [process.execPath, ...flags, file, ...(await given())];
  });
}

/** Keeps the first result for each name, for work that several sides or races share. */
export function shared<Value>(make: (name: string) => Value): (name: string) => Value {
  const made = new Map<string, Value>();
  return (name) => {
    if (!made.has(name)) made.set(name, make(name));
    return made.get(name) as Value;
  };
}
