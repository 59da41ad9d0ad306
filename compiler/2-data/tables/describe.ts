// A table's columns as a model will read them.

import { UserError, within } from "../../../runtime/errors.ts";
import { Random } from "../../../runtime/random.ts";
import { findColumn, requireColumn } from "../../../runtime/tables/table.ts";
import type { Column } from "../../../schemas/columns.ts";
import type { InputDescription } from "../../../schemas/manifest.ts";
import type { ModelSpec } from "../../../schemas/model-spec.ts";
import { splitNames } from "../stream/columns.ts";
import type { RowSource } from "../stream/source.ts";
import { inferColumn, type Reading } from "./infer.ts";

export type TableSpec = Pick<ModelSpec, "columns" | "ignore" | "anomaly">;

export interface CellSample {
  columns: Column[];
  cells: unknown[][];
}

const SAMPLE_CELLS = 500_000;
const FEWEST_SAMPLE_ROWS = 2000;

/** Every row with the same chance, in order. The chance halves whenever too many are held. */
export async function sampleCells({ columns, batches }: RowSource): Promise<CellSample> {
  const most = Math.max(FEWEST_SAMPLE_ROWS, SAMPLE_CELLS / columns.length);
  const random = new Random("columns");
  let kept: Array<{ draw: number; row: unknown[] }> = [];
  let chance = 1;
  for await (const { count, cells } of batches) {
    for (let row = 0; row < count; row++) {
      // Rows are drawn in runs, which keep what neighbours say of ids and order.
      const draw = row % 32 === 0 ? random.uniform() : (kept.at(-1)?.draw ?? 0);
      if (draw < chance) kept.push({ draw, row: cells.map((list) => list[row]) });
      else row += 31 - (row % 32);
    }
    while (kept.length > most) {
      chance /= 2;
      kept = kept.filter(({ draw }) => draw < chance);
    }
  }
  return { columns, cells: columns.map((_, index) => kept.map(({ row }) => row[index])) };
}

export function describeTable(
  { columns, cells }: CellSample,
  spec: TableSpec,
): { input: InputDescription; readings: Reading[] } {
  if (!cells[0]?.length) throw new UserError("there are no rows under the header.");
  const stated = new Map(
    Object.entries(spec.columns).map(([name, kind]) => [
      within("the model's columns", () => requireColumn(columns, name)),
      kind,
    ]),
  );
  const unwanted = splitNames(columns, spec.ignore);
  const ignored = unwanted.map((name) => findColumn(columns, name));
  const readings = columns.map((source, index): Reading => {
    if (ignored.includes(index)) return { name: source.name, missing: 0, leftOut: "ignored" };
    return inferColumn(source, cells[index], stated.get(index), spec.anomaly !== undefined);
  });
  const used = readings.flatMap((reading) => ("column" in reading ? [reading.column] : []));
  if (used.length === 0) {
    const reasons = readings
      .slice(0, 5)
      .map((reading) => `"${reading.name}": ${"leftOut" in reading && reading.leftOut}`);
    throw new UserError(
      `no column is left to learn from (${reasons.join("; ")}). Check the file, or state kinds in the model's columns.`,
    );
  }
  // One model file may serve tables with and without a column, such as a label. A misspelling shows in the list.
  const absent = unwanted
    .filter((_, index) => ignored[index] < 0)
    .map((name) => ({ name, missing: 0, leftOut: "to be ignored, but there is no such column" }));
  return {
    input: { kind: "table", shape: [used.length], fromBytes: false, columns: used },
    readings: [...readings, ...absent],
  };
}

/** One line for each way of reading, which names its columns. */
export function showReadings(readings: readonly Reading[]): string[] {
  const groups = new Map<string, string[]>();
  for (const reading of readings) {
    const column = "column" in reading ? reading.column : undefined;
    const details = [
      column?.kind === "category" && `${column.values.length} value${column.values.length === 1 ? "" : "s"}`,
      column && reading.missing > 0 && `${Math.max(1, Math.round(100 * reading.missing))}% missing`,
    ].filter(Boolean);
    const how = "column" in reading ? reading.column.kind : `left out (${reading.leftOut})`;
    const entry = JSON.stringify(reading.name) + (details.length > 0 ? ` (${details.join(", ")})` : "");
    groups.set(how, [...(groups.get(how) ?? []), entry]);
  }
  return [...groups]
    .sort(([a], [b]) => Number(a.startsWith("left")) - Number(b.startsWith("left")))
    .map(([how, entries]) => `  ${how}: ${entries.join(", ")}`);
}
