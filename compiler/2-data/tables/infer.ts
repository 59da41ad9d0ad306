// What kind of thing a column holds, judged from a sample of its cells.
import { categoryKey, cellReader, isDateType, readBoolean, textOf } from "../../../runtime/tables/cells.ts";
import { isDate } from "../../../runtime/tables/dates.ts";
import { isNumber } from "../../../runtime/tables/numbers.ts";
import type { Column } from "../../../schemas/columns.ts";
import type { ColumnKind, TableColumn } from "../../../schemas/table.ts";
import { type Counts, reasonAgainstText, reasonAgainstValues, total } from "./leave-out.ts";

/** A column as the model will read it, or the reason that it is left out. */
export type Reading = { name: string; missing: number } & ({ column: TableColumn } | { leftOut: string });

/** Rarer values share one class. A value that is seen once stays out too: it could identify a row. */
const MOST_CATEGORIES = 100;
const CODE_NAME = /^(zip|(tele)?phone|ssn)$|(zip|post|postal)[\s_.-]?code$/i;
/** 2012-13. Earlier seasons look like months. */
const SEASON = /^\d{4}-(00|1[3-9]|[2-9]\d)$/;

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
 * different words among numbers are codes, as are X, Y and MT; a few words, even common ones, stand for a missing number.
 */
function mostlyBelong(counts: Counts, belongs: (text: string) => boolean): boolean {
  const strays = counts.filter(([text]) => !belongs(text));
  const share = total(strays) / total(counts);
  const isVaried = counts.length - strays.length >= 10;
  if (strays.length <= 2) return share < 0.5 || isVaried;
  const areWords = strays.length <= 10 && strays.some(([text]) => text.length > 3);
  return share <= 0.1 || (areWords && share < (isVaried ? 0.5 : 0.25));
}

/** Digits that are no quantity. A spreadsheet may have taken a postcode's first zeros. */
function isCode(name: string, counts: Counts): boolean {
  return (
    CODE_NAME.test(name) &&
    counts.every(([text]) => /^\d{3}/.test(text)) &&
    counts.some(([text]) => /^\d{4,}$/.test(text))
  );
}

function kindOf(source: Column, cells: readonly unknown[], counts: Counts): ColumnKind {
  if (isDateType(source) || cells.some((cell) => cell instanceof Date)) return "date";
  if (isCode(source.name, counts)) return "category";
  if (mostlyBelong(counts, (text) => Number.isFinite(Number(text)) || isNumber(text))) return "number";
  if (
    counts.every(([text]) => !Number.isNaN(readBoolean(text))) &&
    !counts.every(([text]) => /^[fn]$/i.test(text))
  )
    return "boolean";
  if (counts.some(([text]) => SEASON.test(text))) return "category";
  return mostlyBelong(counts, isDate) ? "date" : "category";
}

/** Unreadable cells are reported later. */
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
  if (stated) return { ...about, column };
  const leftOut =
    column.kind === "category"
      ? reasonAgainstText(column, counted(counts, categoryKey))
      : reasonAgainstValues(column, counts, readable(column, source, cells.slice(0, 5000)), {
          ...about,
          forAnomalies,
        });
  return leftOut ? { ...about, leftOut } : { ...about, column };
}
