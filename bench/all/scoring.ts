// Scoring a table's rows, beside scikit-learn's isolation forest. bench:anomaly compares what they find.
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
  const fileOf = (table: string, part: string): string => join(dataFolder, "anomaly", `${table}-${part}.csv`);
  const detector = shared((table) => {
    timed(
      ...AEC,
      "compile",
      "--preset=anomaly",
      "--ignore=label",
      `--data=${fileOf(table, "train")}`,
      `--out=${OUT}/${table}.aec`,
    );
    return `${OUT}/${table}.aec`;
  });
  const forest = shared((table) => {
    timed(...SCRIPT, "fit", fileOf(table, "train"), `${OUT}/${table}.pickle`);
    return `${OUT}/${table}.pickle`;
  });
  const races = (where: string, table: string, counts: number[], sides: (table: string) => Side[]): Race[] =>
    counts.map((rows) => ({
      name: `${where} score: ${table}, ${counted(rows)}`,
      goals: [{ against: /forest/, ratio: rows >= 1_000_000 ? 2 : undefined }],
      rounds: where === "CLI" ? 3 : undefined,
      async sides() {
        const [header, ...lines] = readFileSync(fileOf(table, "test"), "utf8").trim().split(/\r?\n/);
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
        return sides(table);
      },
    }));
  const commands = (table: string): Side[] => [
    aecCommand("score", detector(table), ROWS, "-o", SCORES),
    command(PEER, () => [...SCRIPT, "score", forest(table), ROWS, SCORES]),
  ];
  return [
    ...races("Node", "shuttle", [1, 100_000], (table) => [
      nodeCalls(detector(table), "score"),
      worker(PEER, () => [...SCRIPT, "rounds", forest(table), INPUT]),
    ]),
    ...races("CLI", "shuttle", [1000, 1_000_000, 4_000_000], commands),
    ...races("CLI", "cardio", [1_000_000], commands),
    ...races("browser", "shuttle", [1, 10_000], (table) => [browserCalls(detector(table), "score")]),
  ];
}
