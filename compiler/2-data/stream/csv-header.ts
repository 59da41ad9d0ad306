// Whether a delimited file's first line names its columns or is a row.
import { UserError } from "../../../runtime/errors.ts";
import { keyOf, textOf } from "../../../runtime/tables/cells.ts";
import { isDate } from "../../../runtime/tables/dates.ts";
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

function numberOf(text: string): number {
  return readWithMark(text, ".") || readWithMark(text, ",");
}

/** A word over numbers or dates, a date over numbers, or either over nothing but words. */
function isName({ text, below }: Top): boolean {
  const isMostly = (holds: (text: string) => boolean): boolean =>
    below.filter(holds).length > 0.8 * below.length;
  const isWord = (cell: string): boolean => !isNumber(cell) && !isDate(cell);
  if (isWord(text)) return isMostly(isNumber) || isMostly(isDate);
  return (
    (!isNumber(text) && isMostly(isNumber)) ||
    (below.length >= FEWEST_ROWS && below.every((cell) => !/\d/.test(cell)))
  );
}

/** A date, or a category that comes again among others. A ticked box is exported as its column's name. */
function isValue({ text, below }: Top): boolean {
  const again = below.filter((other) => other === text).length;
  return !isNumber(text) && (isDate(text) || (again > 1 && again < below.length));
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
  // As pandas or a person numbers columns, or too long a run for chance.
  if (counts && numbers.length >= ([hasCorner ? 2 : 3, 4][numbers[0]] ?? 5)) return 2;
  if (tops.some(isValue) || new Set(numbers).size < numbers.length) return 0;

  const isOrdered = steps.every((step) => step * steps[0] > 0);
  const areOdd = numeric.filter(isOdd).length > numeric.length / 2;
  const isRun = areOdd ? numbers.length >= 3 : numbers.length >= 4 && steps[0] > 0;
  const isSeries = counts || (isEven && isRun) || (areOdd && isOrdered && numbers.length >= 8);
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

function opening(line: string[]): string {
  return JSON.stringify(line.join(", ").slice(0, 40));
}

/** From a single sign it refuses to guess, unless the model `hasNoNames`: its files had no header before. */
export function guessHeader(line: string[], body: string[][], hasNoNames: boolean): boolean {
  const tops = topsOf(line, body);
  if (tops.some(isName)) return true;
  if (!tops.some(({ text }) => isNumber(text))) return tops.filter(isValue).length < tops.length / 2;
  const signs = signsOfNames(tops, line[0].trim() === "");
  if (signs === 1 && !hasNoNames)
    throw new UserError(
      `the first line, ${opening(line)}, may be a row or the columns' names. Say which, with --header yes or no.`,
    );
  return signs > 1;
}

/** What to tell of a header that no option stated, if it could be a row. */
export function headerNote(line: string[], body: string[][]): string[] {
  const tops = topsOf(line, body);
  return tops.some(isName) || !tops.some(({ text }) => isNumber(text))
    ? []
    : [`the first line, ${opening(line)}, is taken as the columns' names. If it is a row, add --header no.`];
}
