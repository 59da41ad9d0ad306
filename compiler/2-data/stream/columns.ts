// Named columns as the array that a model takes, and the columns that are carried along.
import { UserError } from "../../../runtime/errors.ts";
import { cellReader } from "../../../runtime/tables/cells.ts";
import { findColumn, requireColumn, tableReader } from "../../../runtime/tables/table.ts";
import type { Column } from "../../../schemas/columns.ts";
import type { InputDescription } from "../../../schemas/manifest.ts";
import type { TableColumn } from "../../../schemas/table.ts";
import { sizeOf } from "../../../schemas/tensor.ts";
import type { ColumnUse, RowBatch, RowFile } from "./batch.ts";

export interface ColumnOptions {
  /** What is known of the model's input. Image files and named columns are fitted to it. */
  input?: Partial<InputDescription>;
  /** The columns to carry along. Default: none of a table's; otherwise all that are not in the array. */
  keep?: readonly string[];
}

/** A list's entries may themselves be lists with commas, unless a column has that very name. */
export function splitNames(columns: ReadonlyArray<{ name: string }>, names: readonly string[]): string[] {
  return names.flatMap((name) => (findColumn(columns, name) >= 0 ? name : name.split(",")));
}

export function asNumbers(columns: readonly Column[]): TableColumn[] {
  return columns.map(({ name }) => ({ name, kind: "number" }));
}

/** For a model of arrays: all the columns that are not kept, or those that share a stem, such as x0, x1, x2. */
function arrayColumns(columns: readonly Column[], width: number): TableColumn[] {
  const stems = columns.map(({ name }) => /^(.*?)\d+$/.exec(name)?.[1]);
  const families = [...new Set(stems)].map((stem) =>
    columns.filter((_, index) => stem !== undefined && stems[index] === stem),
  );
  const chosen = [columns, ...families].find(({ length }) => length === width);
  if (chosen) return asNumbers(chosen);
  throw new UserError(
    `there are ${columns.length} columns, but the model takes ${width} numbers a row. Name the others with --keep, or remove them.`,
  );
}

export function fitColumns<File extends RowFile>(file: File, { input = {}, keep }: ColumnOptions): File {
  const { columns } = file;
  if (keep?.length && columns.length === 0)
    throw new UserError(
      `this is read as one array, so it has no column "${keep[0]}". Save the rows and that column together, as Parquet or CSV.`,
    );
  const kept = keep && splitNames(columns, keep).map((name) => requireColumn(columns, name));
  const isColumnar = !file.array && columns.length > 0;
  const others = columns.filter((_, index) => !kept?.includes(index));
  const wanted = isColumnar
    ? (input.columns ?? (input.shape && arrayColumns(others, sizeOf(input.shape))))
    : undefined;
  if (!wanted && !kept) return file;

  const read = wanted && tableReader(wanted, columns);
  const isSpare = (index: number): boolean =>
    input.kind !== "table" && !wanted?.some(({ name }) => name === columns[index].name);
  const carried = kept ?? [...columns.keys()].filter(isSpare);
  const uses = columns.map((_, index): ColumnUse => ({ isKept: carried.includes(index) }));
  for (const [slot, column] of (wanted ?? []).entries()) {
    const index = requireColumn(columns, column.name);
    uses[index].value = {
      slot,
      isNumber: column.kind === "number",
      read: cellReader(column, columns[index]),
    };
  }
  const hasOwnSlots = uses.filter(({ value }) => value).length === wanted?.length;
  async function* batches(): AsyncGenerator<RowBatch> {
    let first = 0;
    for await (const batch of (hasOwnSlots && file.batchesFor?.(uses)) || file.batches) {
      const placeOf = (row: number): string =>
        batch.lines ? `line ${batch.lines[row]}` : `row ${first + row} (counting from 0)`;
      yield {
        ...batch,
        values: batch.values ?? read?.(batch.cells, placeOf),
        cells: carried.map((index) => batch.cells[index]),
      };
      first += batch.count;
    }
  }
  return {
    ...file,
    array: wanted ? { shape: [wanted.length] } : file.array,
    columns: carried.map((index) => columns[index]),
    batches: batches(),
    batchesFor: undefined,
  };
}
