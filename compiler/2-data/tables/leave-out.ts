// Why a column is of no use to a model: it names or orders the rows, and does not describe them.
import type { TableColumn } from "../../../schemas/table.ts";

/** By falling count. */
export type Counts = Array<[text: string, count: number]>;

/** With no more distinct values than this, a column is no id. */
const FEW_VALUES = 20;
/** The scaling of fewer numbers would give them away. */
const FEWEST_NUMBERS = 8;
/** Measurements have no tie once in a thousand times, where this many are to be expected. */
const EXPECTED_TIES = 7;
const ID_NAME =
  /(^|[\s_.-])(id|uuid|guid|key)$|(account|client|customer|item|order|product|user)id$|^id[\s_.-]/i;
const CAMEL_ID_NAME = /[a-z](Id|ID)$/;
const SERIAL_NAME = /(^|[\s_.-])(index|number|no\.?|nr\.?|#)$|^(row|unnamed.*)$/i;
const TIME_NAME = /time|date|epoch|created|(^|[\s_.-])(ts|at)$/i;
/** From 2001 to 2033, in seconds or their thousandths, millionths or billionths. */
const UNIX_TIME = /^1\d{9}((\d{3}){0,3}|[.,]\d+)$/;
const MAIL_ADDRESS = /\S@\S+\.\S/;

export function total(counts: Counts): number {
  return counts.reduce((sum, [, count]) => sum + count, 0);
}

function isNamedId(name: string, counts: Counts): boolean {
  return (
    (ID_NAME.test(name) || CAMEL_ID_NAME.test(name)) &&
    counts.length > Math.min(FEW_VALUES, total(counts) / 2)
  );
}

export function reasonAgainstText(
  { name, values }: TableColumn & { kind: "category" },
  counts: Counts,
): string | undefined {
  const [present, distinct] = [total(counts), counts.length];
  const words = counts.reduce((sum, [text, count]) => sum + count * text.split(/\s+/).length, 0) / present;
  if (words >= 4 && distinct > present / 10 && distinct > 1.5 * values.length) return "free text";
  if (values.length > 0 && values.every((value) => MAIL_ADDRESS.test(value))) return "e-mail addresses";
  const covered = total(counts.slice(0, values.length));
  return isNamedId(name, counts) || covered < present / 2 || (distinct > FEW_VALUES && distinct > present / 3)
    ? "an id, or text that seldom repeats"
    : undefined;
}

function stepsOf(values: number[], lag = 1): number[] {
  return values.slice(lag).map((value, index) => value - values[index]);
}

function shareOf(steps: number[], holds: (step: number) => boolean): number {
  return steps.filter(holds).length / (steps.length || 1);
}

/** Changes go one way: from row to row, as in sorted groups, or over a tenth of the rows, as in a log that is nearly sorted. */
function ordersRows(values: number[]): boolean {
  return [1, Math.ceil(values.length / 10)].some((lag) => {
    const changes = stepsOf(values, lag).filter((step) => step !== 0);
    return (
      Math.max(
        shareOf(changes, (step) => step > 0),
        shareOf(changes, (step) => step < 0),
      ) > 0.85
    );
  });
}

/** Of whole numbers. */
function isSerial(name: string, counts: Counts, values: number[]): boolean {
  const [present, distinct, steps] = [total(counts), counts.length, stepsOf(values)];
  const counting = shareOf(steps, (step) => step === 1);
  if (SERIAL_NAME.test(name) && distinct > present / 3 && counting > 0.5) return true;
  if (distinct < present || distinct < 10) return false;
  // n draws from a range of whole numbers hold n² / (2 · range) ties, or more if some numbers are likelier.
  const ties = values.length ** 2 / (2 * (Math.max(...values) - Math.min(...values) + 1));
  const isIndex = /^unnamed/i.test(name) || (name === "column 1" && steps.every((step) => step >= 0));
  const isIssued =
    SERIAL_NAME.test(name) && counts.every(([text]) => text.length === Math.max(8, counts[0][0].length));
  return counting > 0.9 || ties >= EXPECTED_TIES || isIndex || isIssued;
}

/** `values` are those of the first cells that are not missing, in order. */
export function reasonAgainstValues(
  { name, kind }: TableColumn,
  counts: Counts,
  values: number[],
  { missing, forAnomalies }: { missing: number; forAnomalies: boolean },
): string | undefined {
  if (kind === "boolean") return undefined;
  if (total(counts) < FEWEST_NUMBERS && missing > 0.5) return "nearly empty";
  const isTime = kind === "date" || (TIME_NAME.test(name) && counts.every(([text]) => UNIX_TIME.test(text)));
  if (isTime)
    return forAnomalies && counts.length > 5 && ordersRows(values)
      ? "the rows' own time, by which every later row would be strange"
      : undefined;
  const isWhole = counts.every(([text]) => /^\d+$/.test(text));
  return isWhole && (isNamedId(name, counts) || isSerial(name, counts, values)) ? "an id" : undefined;
}
