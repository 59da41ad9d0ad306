// What the start of a delimited file says of it: its separator, its header, and how it spells numbers and dates.
import Papa from "papaparse";
import { UserError } from "../../../runtime/errors.ts";
import { textOf } from "../../../runtime/tables/cells.ts";
import { readInOrder } from "../../../runtime/tables/dates.ts";
import { isNumber, readWithMark } from "../../../runtime/tables/numbers.ts";
import type { Column } from "../../../schemas/columns.ts";
import type { Spelling } from "../../../schemas/table.ts";
import { range } from "../../../schemas/tensor.ts";

export interface CsvLayout {
  delimiter: string;
  columns: Column[];
  /** Parsed rows that come before the data: any titles and empty lines, and the header. */
  leadingRows: number;
  titles: number;
  hasHeader: boolean;
}

/** Where two split the rows equally well, the earlier wins: commas also stand inside numbers. */
export const DELIMITERS = ["\t", ";", "|", ","];
const MOST_COLUMNS = 20_000;
const MOST_TITLE_ROWS = 50;
const MOST_SAMPLE_ROWS = 5000;

export function isBlank(row: readonly string[]): boolean {
  return row.every((cell) => cell.trim() === "");
}

function filled(row: readonly string[]): number {
  return row.filter((cell) => cell.trim() !== "").length;
}

/** The commonest number of cells in a row, and the share of rows that have it. */
function usualWidth(rows: string[][]): { width: number; share: number } {
  const counts = new Map<number, number>();
  const full = rows.filter((row) => !isBlank(row));
  for (const { length } of full) counts.set(length, (counts.get(length) ?? 0) + 1);
  const [[width, count] = [0, 0]] = [...counts].sort((a, b) => b[1] - a[1] || b[0] - a[0]);
  return { width, share: count / (full.length || 1) };
}

/** A title is short, or padded with empty cells by a spreadsheet. A header may leave its first cell, an index's, empty. */
function headerRow(opening: string[][], width: number): number {
  const fullest = Math.min(width, Math.max(...opening.map(filled)));
  return opening.findIndex((row) => {
    const cells = filled(row) + Number(row[0].trim() === "");
    const isRemark = /^(#\s+\w+\s|sep=)/.test(row[0]) && row.length !== width;
    return !isBlank(row) && !isRemark && cells >= Math.max(Math.min(2, fullest), 0.6 * fullest);
  });
}

/** A first row is data if it has numbers wherever the rows below do, other than the 0, 1, 2… that pandas writes. */
function isData(first: string[], body: string[][]): boolean {
  const cells = first.map((cell) => cell.trim());
  const numbers = cells.filter(isNumber).map(Number);
  if (
    numbers.length === 0 ||
    (numbers.length > 1 && numbers.every((value, index) => value === numbers[0] + index))
  )
    return false;
  return cells.every((cell, column) => {
    const below = body.slice(0, 200).flatMap((row) => textOf(row[column]) ?? []);
    if (textOf(cell) === undefined || isNumber(cell) || !Number.isNaN(readInOrder(cell, "dmy"))) return true;
    return below.includes(cell);
  });
}

/** The one of two readings that more cells need, if either. */
function settled<Choice>(
  texts: Iterable<string>,
  choices: [Choice, Choice],
  read: (text: string, choice: Choice) => number,
): Choice | undefined {
  let lead = 0;
  for (const text of texts)
    lead += Number(Number.isNaN(read(text, choices[1]))) - Number(Number.isNaN(read(text, choices[0])));
  return lead === 0 ? undefined : choices[lead > 0 ? 0 : 1];
}

/** Each column's own cells decide; failing that, the file's do. */
function spellings(body: string[][], width: number, delimiter: string): Spelling[] {
  const texts = range(width).map((column) =>
    [...new Set(body.map((row) => row[column]?.trim() ?? ""))].filter((text) => /\d[-/.,]|[.,]\d/.test(text)),
  );
  const spellingOf = (some: string[]): Spelling => ({
    decimal: settled(some.filter((text) => /[.,]/.test(text)).slice(0, 500), [".", ","], readWithMark),
    dates: settled(
      some.filter((text) => /^\d\d?[-/.]\d\d?[-/.]/.test(text)),
      ["dmy", "mdy"],
      readInOrder,
    ),
  });
  const own = texts.map(spellingOf);
  const shared = <Key extends keyof Spelling>(key: Key): Spelling[Key] => {
    const found = new Set(own.map((spelling) => spelling[key]).filter(Boolean));
    return found.size === 1 ? [...found][0] : undefined;
  };
  const [decimal, dates] = [shared("decimal"), shared("dates")];
  return own.map((spelling, column) => {
    // Semicolons are what spreadsheets write where the comma is the decimal mark.
    const usual = delimiter === ";" || texts[column].some((text) => text.includes(",")) ? undefined : ".";
    return {
      decimal: spelling.decimal ?? (delimiter === "," ? usual : undefined) ?? decimal ?? usual,
      dates: spelling.dates ?? dates,
    };
  });
}

/** `head` is the file's start, with \n for line ends. `stated` overrides what the cells suggest. */
export function csvLayout(head: string, isWhole: boolean, stated: Spelling): CsvLayout {
  const parse = (delimiter: string, preview: number): string[][] => {
    const { data } = Papa.parse<string[]>(head, { delimiter, newline: "\n", preview });
    return isWhole || data.length === preview ? data : data.slice(0, -1);
  };
  const trials = DELIMITERS.map((delimiter) => ({ delimiter, ...usualWidth(parse(delimiter, 500)) }));
  const [{ delimiter, width } = { delimiter: ",", width: 1 }] = trials
    .filter((trial) => trial.width > 1)
    .sort((a, b) => b.share - a.share);
  if (width > MOST_COLUMNS)
    throw new UserError(
      `there are ${width} columns, and the limit is ${MOST_COLUMNS}. Save wide rows as .npy.`,
    );

  const rows = parse(delimiter, MOST_SAMPLE_ROWS);
  const start = headerRow(rows.slice(0, MOST_TITLE_ROWS), width);
  if (start < 0)
    throw new UserError(
      `no header was found in the first ${MOST_TITLE_ROWS} lines. Start the file with its columns' names.`,
    );
  const hasHeader = !isData(rows[start], rows.slice(start + 1));
  const leadingRows = start + Number(hasHeader);
  const columns = spellings(rows.slice(leadingRows), rows[start].length, delimiter).map(
    (spelling, index): Column => ({
      name: (hasHeader && rows[start][index]?.trim()) || `column ${index + 1}`,
      type: "string",
      decimal: stated.decimal ?? spelling.decimal,
      dates: stated.dates ?? spelling.dates,
    }),
  );
  return {
    delimiter,
    columns,
    leadingRows,
    hasHeader,
    titles: rows.slice(0, start).filter((row) => !isBlank(row)).length,
  };
}
