// Finding out whether data is a table, and how to read its columns, before its rows are loaded.
import { stat } from "node:fs/promises";
import { within } from "../../../runtime/errors.ts";
import { isRecords } from "../../../runtime/rows.ts";
import { findColumn, recordColumns } from "../../../runtime/tables/table.ts";
import type { InputDescription } from "../../../schemas/manifest.ts";
import type { ModelSpec } from "../../../schemas/model-spec.ts";
import { asNumbers, splitNames } from "../stream/columns.ts";
import { type SourceOptions, withSource } from "../stream/source.ts";
import { type CellSample, describeTable, sampleCells, type TableSpec } from "./describe.ts";
import type { Reading } from "./infer.ts";

export type DataSpec = Pick<ModelSpec, "input"> & TableSpec;

export interface ColumnPlan {
  input: Partial<InputDescription>;
  readings?: Reading[];
}

/** A model that states another kind or a shape takes the columns as the numbers of an array. */
function planOf(sample: CellSample, spec: DataSpec): ColumnPlan {
  const { kind = spec.input.shape ? undefined : "table" } = spec.input;
  if (kind === "table") return describeTable(sample, spec);
  const ignored = splitNames(sample.columns, spec.ignore).map((name) => findColumn(sample.columns, name));
  return { input: { columns: asNumbers(sample.columns.filter((_, index) => !ignored.includes(index))) } };
}

/** Undefined unless the data is named columns alone. A table is read twice, so a pipe cannot be one. */
export async function planColumns(
  data: unknown,
  spec: DataSpec,
  options: SourceOptions,
): Promise<ColumnPlan | undefined> {
  if (isRecords(data)) return within("data", () => planOf(recordColumns(data, options), spec));
  if (typeof data !== "string") return undefined;
  const status = await stat(data).catch(() => undefined);
  if (!status?.isFile() && !status?.isDirectory()) return undefined;
  return withSource(data, { ...options, onMessage: undefined }, async (source) => {
    if (source.array || source.columns.length === 0) return undefined;
    const sample = await sampleCells(source);
    return within(source.name, () => planOf(sample, spec));
  });
}
