// Scoring the shuttle table's rows, beside scikit-learn's isolation forest. bench:anomaly compares what they find.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { range } from "../../schemas/tensor.ts";
import { AEC, timed } from "../timing.ts";
import { browserCalls } from "./browser.ts";
import type { Race, Side } from "./race.ts";
import { command, OUT, python, shared, worker } from "./sides.ts";
import { aecCommand, counted, INPUT, nodeCalls, writeInput } from "./subject.ts";

const PEER = "isolation forest";
const SCRIPT = python("sklearn", "sklearn_detectors");
const [ROWS, SCORES] = [`${OUT}/rows.csv`, `${OUT}/scores.csv`];

export function scoringRaces(dataFolder: string): Race[] {
  const [train, test] = ["train", "test"].map((part) => join(dataFolder, "anomaly", `shuttle-${part}.csv`));
  const detector = shared((data) => {
    timed(
      ...AEC,
      "compile",
      "--preset=anomaly",
      "--ignore=label",
      `--data=${data}`,
      `--out=${OUT}/detector.aec`,
    );
    return `${OUT}/detector.aec`;
  });
  const forest = shared((data) => {
    timed(...SCRIPT, "fit", data, `${OUT}/forest.pickle`);
    return `${OUT}/forest.pickle`;
  });
  const races = (where: string, counts: number[], sides: (bundle: string) => Side[]): Race[] =>
    counts.map((rows) => ({
      name: `${where} score: shuttle, ${counted(rows)}`,
      goals: [{ against: /forest/ }],
      rounds: where === "CLI" ? 3 : undefined,
      async sides() {
        const [header, ...lines] = readFileSync(test, "utf8").trim().split(/\r?\n/);
        writeFileSync(
          ROWS,
          `${header}\n${range(rows)
            .map((row) => `${lines[row % lines.length]}\n`)
            .join("")}`,
        );
        const data = Float32Array.from(
          lines.flatMap((line) => line.split(",").slice(0, -1)),
          Number,
        );
        writeInput({ data, shape: [lines.length, data.length / lines.length] }, rows);
        return sides(detector(train));
      },
    }));
  return [
    ...races("Node", [1, 100_000], (bundle) => [
      nodeCalls(bundle, "score"),
      worker(PEER, () => [...SCRIPT, "rounds", forest(train), INPUT]),
    ]),
    ...races("CLI", [1000, 1_000_000], (bundle) => [
      aecCommand("score", bundle, ROWS, "-o", SCORES),
      command(PEER, () => [...SCRIPT, "score", forest(train), ROWS, SCORES]),
    ]),
    ...races("browser", [1, 10_000], (bundle) => [browserCalls(bundle, "score")]),
  ];
}
