// Named columns, from a file or as records, to `x`.
import type { Column } from "../../schemas/columns.ts";
import type { Spelling, TableColumn } from "../../schemas/table.ts";
import type { Tensor } from "../../schemas/tensor.ts";
import { located, UserError } from "../errors.ts";
import { cellReader, keyOf } from "./cells.ts";
import { pointUnlessCommas, spellings } from "./spelling.ts";

/** A row of a table. Values are numbers, booleans, dates or text; null, undefined and "NA" are missing. */
export type TableRecord = Readonly<Record<string, unknown>>;

/** One list of cells for each column. */
export type Cells = ReadonlyArray<ArrayLike<unknown>>;

/** The position of the column with this name: exactly or, failing that, in any letter case. −1 if there is none. */
export function findColumn(columns: ReadonlyArray<{ name: string }>, wanted: string): number {
  for (const fold of [(name: string): string => name, keyOf]) {
    const found = [...columns.keys()].filter((index) => fold(columns[index].name) === fold(wanted));
    if (found.length > 1)
      throw new UserError(`${found.length} columns are called "${wanted}". Rename all but one.`);
    if (found.length === 1) return found[0];
  }
  return -1;
}

export function requireColumn(columns: ReadonlyArray<{ name: string }>, wanted: string): number {
  const index = findColumn(columns, wanted);
  if (index >= 0) return index;
  if (columns.length === 0) throw new UserError(`there is no column "${wanted}", nor any other. Add it.`);
  const names = columns
    .slice(0, 12)
    .map(({ name }) => JSON.stringify(name))
    .join(", ");
  throw new UserError(
    `there is no column "${wanted}". The columns are ${names}${columns.length > 12 ? ", …" : ""}. Add it, or rename one.`,
  );
}

/** Matches a model's columns to those given. `placeOf` names a row in messages. */
export function tableReader(
  columns: readonly TableColumn[],
  given: readonly Column[],
): (cells: Cells, placeOf: (row: number) => string) => Tensor<Float32Array> {
  const sources = columns.map(({ name }) => requireColumn(given, name));
  const readers = columns.map((column, index) => cellReader(column, given[sources[index]]));
  const width = columns.length;
  return (cells, placeOf) => {
    const rows = cells[0].length;
    const data = new Float32Array(rows * width);
    for (const [column, read] of readers.entries()) {
      const list = cells[sources[column]];
      let row = 0;
      try {
        for (; row < rows; row++) data[row * width + column] = read(list[row]);
      } catch (error) {
        throw located(`${placeOf(row)}, column "${given[sources[column]].name}"`, error);
      }
    }
    return { data, shape: [rows, width] };
  };
}

/** Keys that differ only in letter case are one, unless a record has both. */
function recordKeys(records: readonly TableRecord[]): string[] {
  const names = new Set<string>();
  const firstSpellings = new Map<string, string>();
  for (const record of records) {
    for (const key of Object.keys(record ?? {})) {
      if (names.has(key)) continue;
      const first = firstSpellings.get(keyOf(key));
      if (first === undefined) firstSpellings.set(keyOf(key), key);
      if (first === undefined || Object.hasOwn(record, first)) names.add(key);
    }
  }
  return [...names];
}

/** A list of cells for each name. A key that a record lacks, in any letter case, is missing there. */
export function recordCells(records: readonly TableRecord[], names: readonly string[]): unknown[][] {
  const cells = names.map(() => new Array<unknown>(records.length).fill(null));
  const places = new Map(names.map((name, place) => [name, place]));
  let folded: Map<string, number> | undefined;
  const placeOf = (key: string): number => {
    folded ??= new Map(names.map((name, place) => [keyOf(name), place]));
    return folded.get(keyOf(key)) ?? -1;
  };
  for (const [row, record] of records.entries()) {
    for (const key of Object.keys(record ?? {})) {
      const place = places.get(key) ?? placeOf(key);
      if (key === names[place] || (place >= 0 && !Object.hasOwn(record, names[place])))
        cells[place][row] = record[key];
    }
  }
  return cells;
}

/** The text of `categories` says nothing of how numbers are spelt. */
export function recordColumns(
  records: readonly TableRecord[],
  stated: Spelling = {},
  categories: readonly string[] = [],
): { columns: Column[]; cells: unknown[][] } {
  const names = recordKeys(records);
  const cells = recordCells(records, names);
  const telling = cells.map((list, index) => (categories.includes(keyOf(names[index])) ? [] : list));
  const found = spellings(telling, stated, (texts, others) => pointUnlessCommas(texts, others) ?? ".");
  return { columns: names.map((name, index) => ({ name, type: "string", ...found[index] })), cells };
}

export function recordRows(
  records: readonly TableRecord[],
  columns: readonly TableColumn[],
  stated?: Spelling,
): Tensor<Float32Array> {
  const categories = columns.flatMap(({ name, kind }) => (kind === "category" ? keyOf(name) : []));
  const given = recordColumns(records, stated, categories);
  return tableReader(columns, given.columns)(given.cells, (row) => `record ${row}`);
}
