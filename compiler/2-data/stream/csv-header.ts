// Whether a delimited file's first line names its columns or is a row.
import { UserError } from "../../../runtime/errors.ts";
import { keyOf, textOf } from "../../../runtime/tables/cells.ts";
import { readInOrder } from "../../../runtime/tables/dates.ts";
import { isNumber, readWithMark } from "../../../runtime/tables/numbers.ts";

/** A cell of the line, and those below it that are not missing. */
interface Top {
  text: string;
  below: string[];
}

const [FEWEST_ROWS, MOST_ROWS] = [5, 200];

export function numberedName(column: number): string {
  return `column ${column + 1}`;
}

function topsOf(line: string[], body: string[][]): Top[] {
  const rows = body.slice(0, MOST_ROWS);
  return line.flatMap((cell, column) => {
    const text = textOf(cell);
    return text === undefined ? [] : { text, below: rows.flatMap((row) => textOf(row[column]) ?? []) };
  });
}

function isDate(text: string): boolean {
  return !Number.isNaN(readInOrder(text, "dmy")) || !Number.isNaN(readInOrder(text, "mdy"));
}

function numberOf(text: string): number {
  return readWithMark(text, ".") || readWithMark(text, ",");
}

/** A word over numbers or dates, or a date over numbers. */
function isName({ text, below }: Top): boolean {
  const isMostly = (holds: (text: string) => boolean): boolean =>
    below.filter(holds).length > 0.8 * below.length;
  return !isNumber(text) && (isMostly(isNumber) || (!isDate(text) && isMostly(isDate)));
}

/** A date, or a category that comes again. */
function isValue({ text, below }: Top): boolean {
  return !isNumber(text) && (isDate(text) || below.filter((other) => other === text).length > 1);
}

/** A number far outside those below it, or the only one without a fraction. */
function isOdd({ text, below }: Top): boolean {
  const values = below.filter(isNumber).map(numberOf);
  if (values.length < FEWEST_ROWS) return false;
  const [value, least, most] = [numberOf(text), Math.min(...values), Math.max(...values)];
  if (value < 2 * least - most || value > 2 * most - least) return true;
  return /^\d+$/.test(text) && below.every((other) => /[.,]/.test(other));
}

/** How many signs there are that the line's numbers are names, such as years or wavelengths. */
function signsOfNames(tops: Top[], hasCorner: boolean): number {
  const numeric = tops.filter(({ text }) => isNumber(text));
  const numbers = numeric.map(({ text }) => numberOf(text));
  const steps = numbers.slice(1).map((value, index) => value - numbers[index]);
  const isEven = steps.every((step) => Math.abs(step / steps[0] - 1) < 1e-6);
  const counts = isEven && steps[0] === 1;
  // As pandas numbers columns, or too long a run for chance.
  if (counts && numbers.length >= (numbers[0] === 0 ? 3 : 5)) return 2;
  if (tops.some(isValue) || new Set(numbers).size < numbers.length) return 0;

  const isOrdered = steps.every((step) => step * steps[0] > 0);
  const areOdd = numeric.filter(isOdd).length > numeric.length / 2;
  const isSeries = counts || (areOdd ? isOrdered && numbers.length >= 3 : isEven && numbers.length >= 4);
  // An id usually has a digit.
  const hasLabel = hasCorner || tops.some(({ text, below }) => !/\d/.test(text) && !below.includes(text));
  const isLabelled = hasLabel && (areOdd || (isOrdered && numbers.every(Number.isInteger)));
  return Number(areOdd) + Number(isSeries) + Number(isLabelled);
}

/** Whether a line that is as sparse as a title could be one of the rows. */
export function fitsRows(line: string[], body: string[][]): boolean {
  return !topsOf(line, body).some(isName);
}

/** What a model's columns say: that the line has one of their names, or that they never had any. */
export function headerByModel(line: string[], columns: ReadonlyArray<{ name: string }>): boolean | undefined {
  const keys = new Set(line.map(keyOf));
  if (columns.some(({ name }) => keys.has(keyOf(name)))) return true;
  return columns.every(({ name }) => /^column \d+$/.test(name)) ? false : undefined;
}

/** It refuses to guess from a single sign. */
export function guessHeader(line: string[], body: string[][], notes: string[]): boolean {
  const tops = topsOf(line, body);
  if (tops.some(isName)) return true;
  if (!tops.some(({ text }) => isNumber(text))) return tops.filter(isValue).length < tops.length / 2;
  const signs = signsOfNames(tops, line[0].trim() === "");
  const start = JSON.stringify(line.join(", ").slice(0, 40));
  if (signs === 1)
    throw new UserError(
      `the first line, ${start}, may be a row or the columns' names. Say which, with --header yes or no.`,
    );
  if (signs > 1)
    notes.push(`the first line, ${start}, is taken as the columns' names. If it is a row, add --header no.`);
  return signs > 1;
}
