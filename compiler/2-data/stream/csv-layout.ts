// What the start of a delimited file says of it: its separator, its header, and how it spells numbers and dates.
import Papa from "papaparse";
import { UserError } from "../../../runtime/errors.ts";
import { textOf } from "../../../runtime/tables/cells.ts";
import { readWithMark } from "../../../runtime/tables/numbers.ts";
import {
  type MarkGuess,
  pointUnlessCommas,
  SPELLING_ROWS,
  spellings,
} from "../../../runtime/tables/spelling.ts";
import type { Column } from "../../../schemas/columns.ts";
import type { InputDescription } from "../../../schemas/manifest.ts";
import type { Spelling } from "../../../schemas/table.ts";
import { fitsRows, guessHeader, headerByModel, headerNote, numberedName } from "./csv-header.ts";

/** These override what the cells suggest. */
export interface CsvOptions extends Spelling {
  /** Whether a CSV file's first line, after any titles, names its columns. */
  header?: boolean;
  input?: Partial<InputDescription>;
}

export interface CsvLayout {
  delimiter: string;
  columns: Column[];
  /** Parsed rows that come before the data: any titles and empty lines, and the header. */
  leadingRows: number;
  /** What the user should know of these choices. */
  notes: string[];
}

/** Where two split the rows equally well, the earlier wins: commas also stand inside numbers. */
export const DELIMITERS = ["\t", ";", "|", ","];
const MOST_COLUMNS = 20_000;
const MOST_TITLE_ROWS = 50;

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

/** Whether rows that were split at commas are one name over numbers such as 20,57. */
function isOneColumn(rows: string[][]): boolean {
  const full = rows.filter((row) => !isBlank(row));
  const isCell = (text: string): boolean =>
    textOf(text) === undefined || !Number.isNaN(readWithMark(text, ","));
  const start = full.findIndex((row) => row.length > 1);
  return (
    start > 0 && !full[0][0].startsWith("#") && full.slice(start).every((row) => isCell(row.join().trim()))
  );
}

/** R writes each row's name first, and nothing above them. */
function hasRowNames(line: string[], body: string[][]): boolean {
  const rows = body.filter((row) => !isBlank(row));
  return (
    rows.every(({ length }) => length === line.length + 1) &&
    rows.some((row) => !isBlank(row.slice(-1))) &&
    new Set(rows.map(([name]) => name)).size === rows.length
  );
}

function markGuess(delimiter: string): MarkGuess {
  if (delimiter === ",") return pointUnlessCommas;
  // Semicolons are what spreadsheets write where the comma is the decimal mark.
  if (delimiter === ";") return (_, others) => others;
  // Tabs come from programs too, but one that always writes three decimals does not put 886 beside 2.834.
  return (texts, others) => {
    const has = (pattern: RegExp): boolean => texts.some((text) => pattern.test(text));
    const mayBeThousands = has(/^-?[1-9]\d{0,2}$/) && has(/\d\.\d{3}$/) && !has(/^-?\d{4,}$/);
    return others ?? (mayBeThousands ? undefined : pointUnlessCommas(texts, undefined));
  };
}

/** `head` is the file's start, with \n for line ends. */
export function csvLayout(head: string, isWhole: boolean, options: CsvOptions): CsvLayout {
  const parse = (delimiter: string, preview: number): string[][] => {
    const { data } = Papa.parse<string[]>(head, { delimiter, newline: "\n", preview });
    return isWhole || data.length === preview ? data : data.slice(0, -1);
  };
  const trials = DELIMITERS.map((delimiter) => ({ delimiter, ...usualWidth(parse(delimiter, 500)) }));
  let [{ delimiter, width } = { delimiter: ",", width: 1 }] = trials
    .filter((trial) => trial.width > 1)
    .sort((a, b) => b.share - a.share);
  if (width > MOST_COLUMNS)
    throw new UserError(
      `there are ${width} columns, and the limit is ${MOST_COLUMNS}. Save wide rows as .npy.`,
    );

  const notes: string[] = [];
  const statedFor = (line: string[]): boolean | undefined =>
    options.header ?? (options.input?.columns && headerByModel(line, options.input.columns));
  let rows = parse(delimiter, SPELLING_ROWS);
  if (delimiter === "," && isOneColumn(rows) && statedFor(rows[0]) !== false) {
    [delimiter, width, rows] = [";", 1, parse(";", SPELLING_ROWS)];
    notes.push(
      "this is read as one column, with commas in its numbers. If it is two under a title, add --header no.",
    );
  }
  let start = headerRow(rows.slice(0, MOST_TITLE_ROWS), width);
  if (start < 0)
    throw new UserError(
      `no header was found in the first ${MOST_TITLE_ROWS} lines. Start the file with its columns' names.`,
    );
  const body = rows.slice(start + 1);
  // Unless R's quotes show otherwise, one cell more between commas is likelier a comma inside a value.
  const isShort =
    (head.startsWith('"') || (delimiter !== "," && body.filter((row) => !isBlank(row)).length > 1)) &&
    hasRowNames(rows[start], body);
  const line = isShort ? ["", ...rows[start]] : rows[start];
  const hasHeader =
    statedFor(line) ?? guessHeader(line, body, !!options.input?.shape && !options.input.columns);
  if (hasHeader && !options.header) notes.push(...headerNote(line, body));
  const isRow = (row: string[]): boolean => isBlank(row) || (row.length === width && fitsRows(row, body));
  if (!hasHeader) start = rows.slice(0, start).findLastIndex((row) => !isRow(row)) + 1;

  const titles = rows.slice(0, start).filter((row) => !isBlank(row)).length;
  if (titles > 0)
    notes.push(
      `${titles} line${titles === 1 ? " above the header is a title" : "s above the header are titles"}.`,
    );
  if (!hasHeader)
    notes.push("the first line is data, so the columns are numbered. If it is not, add --header yes.");
  else if (isShort)
    notes.push("the header is one cell short, so each line's first cell is taken as its row's name.");

  const leadingRows = start + Number(hasHeader);
  const sample = rows.slice(leadingRows);
  const cells = line.map((_, column) => sample.map((row) => row[column]));
  const columns = spellings(cells, options, markGuess(delimiter)).map(
    (spelling, column): Column => ({
      name: (hasHeader && line[column].trim()) || numberedName(column),
      type: "string",
      ...spelling,
    }),
  );
  return { delimiter, columns, leadingRows, notes };
}
