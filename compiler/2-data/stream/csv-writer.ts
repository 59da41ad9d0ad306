import { ticksPerDay } from "../../../runtime/tables/cells.ts";
import { DAY_MILLISECONDS, showDate } from "../../../runtime/tables/dates.ts";
import { rounded } from "../../../runtime/tables/numbers.ts";
import type { Cell, Column } from "../../../schemas/columns.ts";
import { range, sizeOf } from "../../../schemas/tensor.ts";
import type { FormatWriter } from "./writers.ts";

/** A float32 in the fewest digits from 7 to 9 that read back as it. */
function floatText(value: number): string {
  for (let digits = 7; digits <= 9; digits++) {
    const short = rounded(value, digits);
    if (Math.fround(short) === value) return String(short);
  }
  return Number.isNaN(value) ? "" : String(value);
}

/** A spreadsheet would run text that starts like a formula, so that gets an apostrophe first. */
function quoted(text: string): string {
  if (text === "") return text;
  const inert =
    /^\s*[-=+@]|^[\t\r]/.test(text) && !/^\s*[-+]?[\d.,]*(e[-+]?\d+)?\s*$/i.test(text) ? `'${text}` : text;
  return /[",;\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

function cellWriter({ type }: Column): (cell: NonNullable<Cell>) => string {
  const ticks = ticksPerDay[type];
  if (ticks === 1) return (cell) => showDate(Number(cell));
  if (ticks) return (cell) => new Date(Number(cell) / (ticks / DAY_MILLISECONDS)).toISOString();
  if (type === "float32") return (cell) => floatText(cell as number);
  if (type === "bytes") return (cell) => quoted(Buffer.from(cell as Uint8Array).toString());
  return type === "string" || type === "json" ? (cell) => quoted(String(cell)) : String;
}

/** The array's values, numbered from 0, and then the columns. */
export const writeCsvRows: FormatWriter = async (sink, { array, columns }, batches) => {
  const width = array ? sizeOf(array.shape) : 0;
  const names = [
    ...range(width).map((index) => `${array?.name ?? "x"}${index}`),
    ...columns.map(({ name }) => name),
  ];
  await sink.write(Buffer.from(`${names.map(quoted).join(",")}\n`));
  const writers = columns.map(cellWriter);
  let rows = 0;
  for await (const { count, values, cells } of batches) {
    let text = "";
    for (let row = 0; row < count; row++) {
      for (let index = 0; values && index < width; index++) {
        text += floatText(values.data[row * width + index]) + (index + 1 < names.length ? "," : "\n");
      }
      for (let column = 0; column < writers.length; column++) {
        const cell = cells[column][row];
        text += (cell === null ? "" : writers[column](cell)) + (column + 1 < writers.length ? "," : "\n");
      }
    }
    await sink.write(Buffer.from(text));
    rows += count;
  }
  return rows;
};
