// What kind of thing a column holds, judged from a sample of its cells.
import { categoryKey, cellReader, isDateType, readBoolean, textOf } from "../../../runtime/tables/cells.ts";
import { readInOrder } from "../../../runtime/tables/dates.ts";
import { isNumber } from "../../../runtime/tables/numbers.ts";
import type { Column } from "../../../schemas/columns.ts";
import type { ColumnKind, TableColumn } from "../../../schemas/table.ts";

/** A column as the model will read it, or the reason that it is left out. */
export type Reading = { name: string; missing: number } & ({ column: TableColumn } | { leftOut: string });

/** Rarer values share one class. A value that is seen once stays out too: it could identify a row. */
const MOST_CATEGORIES = 100;
/** With no more distinct values than this, a column is no id. */
const FEW_VALUES = 20;
const ID_NAME = /(^|[\s_.-])(id|uuid|guid|key)$|^id[\s_.-]/i;
const CAMEL_ID_NAME = /[a-z](Id|ID)$/;
const SERIAL_NAME = /(^|[\s_.-])(index|number|no\.?|nr\.?|#)$|^(row|unnamed.*)$/i;

type Counts = Array<[text: string, count: number]>;

function total(counts: Counts): number {
  return counts.reduce((sum, [, count]) => sum + count, 0);
}

/** By falling count, under the spelling that came first. */
function counted(texts: Iterable<[string, number]>, key: (text: string) => string): Counts {
  const counts = new Map<string, [string, number]>();
  for (const [text, count] of texts) {
    const entry = counts.get(key(text)) ?? [text, 0];
    entry[1] += count;
    counts.set(key(text), entry);
  }
  return [...counts.values()].sort((a, b) => b[1] - a[1] || (key(a[0]) < key(b[0]) ? -1 : 1));
}

/**
 * Whether the cells that `belongs` accepts are the column's real content, so that the others are strays to report. Many
 * different words among numbers are codes; one or two words, however common, stand for a missing number.
 */
function mostlyBelong(counts: Counts, belongs: (text: string) => boolean): boolean {
  const strays = counts.filter(([text]) => !belongs(text));
  const share = total(strays) / total(counts);
  return share <= 0.1 || (strays.length <= 2 && (share < 0.5 || counts.length - strays.length >= 10));
}

function kindOf(source: Column, cells: readonly unknown[], counts: Counts): ColumnKind {
  if (isDateType(source) || cells.some((cell) => cell instanceof Date)) return "date";
  if (mostlyBelong(counts, (text) => Number.isFinite(Number(text)) || isNumber(text))) return "number";
  if (
    counts.every(([text]) => !Number.isNaN(readBoolean(text))) &&
    !counts.every(([text]) => /^[fn]$/i.test(text))
  )
    return "boolean";
  return mostlyBelong(
    counts,
    (text) => !Number.isNaN(readInOrder(text, "dmy")) || !Number.isNaN(readInOrder(text, "mdy")),
  )
    ? "date"
    : "category";
}

/** The share of neighbouring cells that rise, and that rise by exactly 1. Unreadable cells are reported later. */
function trend(
  column: TableColumn,
  source: Column,
  cells: readonly unknown[],
): { rising: number; falling: number; counting: number } {
  const values = readable(column, source, cells.slice(0, 5000));
  const steps = values.slice(1).map((value, index) => value - values[index]);
  const share = (holds: (step: number) => boolean): number =>
    steps.filter(holds).length / (steps.length || 1);
  return {
    rising: share((step) => step >= 0),
    falling: share((step) => step <= 0),
    counting: share((step) => step === 1),
  };
}

function readable(column: TableColumn, source: Column, cells: readonly unknown[]): number[] {
  const read = cellReader(column, source);
  const values = cells.map((cell) => {
    try {
      return read(cell);
    } catch {
      return Number.NaN;
    }
  });
  return values.filter((value) => !Number.isNaN(value));
}

function columnOf(kind: ColumnKind, source: Column, cells: readonly unknown[], counts: Counts): TableColumn {
  const { name } = source;
  if (kind === "category") {
    const common = counted(counts, categoryKey).filter(([, count]) => count > 1);
    return { name, kind, values: common.slice(0, MOST_CATEGORIES).map(([text]) => text) };
  }
  if (kind !== "date") return { name, kind };
  const days = readable({ name, kind, origin: 0 }, source, cells.slice(0, 5000)).sort((a, b) => a - b);
  return { name, kind, origin: Math.round(days[Math.floor(days.length / 2)] ?? 0) };
}

function reasonToLeaveOut(
  column: TableColumn,
  source: Column,
  cells: readonly unknown[],
  counts: Counts,
  forAnomalies: boolean,
): string | undefined {
  const [present, distinct] = [total(counts), counts.length];
  const isNamedId =
    (ID_NAME.test(column.name) || CAMEL_ID_NAME.test(column.name)) &&
    distinct > Math.min(FEW_VALUES, present / 2);
  if (column.kind === "category") {
    const words = counts.reduce((sum, [text, count]) => sum + count * text.split(/\s+/).length, 0) / present;
    if (words >= 4 && distinct > present / 10) return "free text";
    const covered = total(counted(counts, categoryKey).slice(0, column.values.length));
    return isNamedId || covered < present / 2 || (distinct > FEW_VALUES && distinct > present / 3)
      ? "an id, or text that seldom repeats"
      : undefined;
  }
  if (column.kind === "boolean") return undefined;
  const { rising, falling, counting } = trend(column, source, cells);
  if (column.kind === "date") {
    const ordersRows = forAnomalies && distinct > 5 && Math.max(rising, falling) > 0.99;
    return ordersRows ? "the rows' own time, by which every later row would be strange" : undefined;
  }
  if (!counts.every(([text]) => /^\d+$/.test(text))) return undefined;
  const isSerial =
    distinct === present &&
    distinct >= 10 &&
    (counting > 0.9 || (rising === 1 && /^column 1$/.test(column.name)));
  return isNamedId || isSerial || (SERIAL_NAME.test(column.name) && distinct > present / 3 && counting > 0.5)
    ? "an id"
    : undefined;
}

/** `cells` are in the file's order. A `stated` kind is taken as it is. */
export function inferColumn(
  source: Column,
  cells: readonly unknown[],
  stated: ColumnKind | undefined,
  forAnomalies: boolean,
): Reading {
  const raw = new Map<unknown, number>();
  for (const cell of cells) raw.set(cell, (raw.get(cell) ?? 0) + 1);
  const texts = [...raw].flatMap(([cell, count]): Counts => {
    const text = textOf(cell);
    return text === undefined ? [] : [[text, count]];
  });
  const counts = counted(texts, String);
  const about = { name: source.name, missing: 1 - total(counts) / cells.length };
  if (counts.length === 0) return { ...about, leftOut: "empty" };
  if (!stated && source.type === "json") return { ...about, leftOut: "nested values" };
  const column = columnOf(stated ?? kindOf(source, cells, counts), source, cells, counts);
  const leftOut = stated ? undefined : reasonToLeaveOut(column, source, cells, counts, forAnomalies);
  return leftOut ? { ...about, leftOut } : { ...about, column };
}
