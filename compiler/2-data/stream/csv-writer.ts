import { ticksPerDay } from "../../../runtime/tables/cells.ts";
import { DAY_MILLISECONDS, showDate } from "../../../runtime/tables/dates.ts";

import type { Cell, Column } from "../../../schemas/columns.ts";
import { range, sizeOf } from "../../../schemas/tensor.ts";
import { TextBuffer } from "./text-buffer.ts";
import type { FormatWriter } from "./writers.ts";

const [COMMA, NEWLINE] = [",", "\n"].map((character) => character.charCodeAt(0));

/** A spreadsheet would run text that starts like a formula, so that gets an apostrophe first. */
function quoted(text: string): string {
  if (text === "") return text;
  const inert =
    /^\s*[-=+@]|^[\t\r]/.test(text) && !/^\s*[-+]?[\d.,]*(e[-+]?\d+)?\s*$/i.test(text) ? `'${text}` : text;
  return /[",;\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

function cellSpeller({ type }: Column): (cell: NonNullable<Cell>) => string {
  const ticks = ticksPerDay[type];
  if (ticks === 1) return (cell) => showDate(Number(cell));
  if (ticks) return (cell) => new Date(Number(cell) / (ticks / DAY_MILLISECONDS)).toISOString();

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
  const spellers = columns.map(cellSpeller);
  const isFloat = columns.map(({ type }) => type === "float32");
  const buffer = new TextBuffer();
  let rows = 0;
  for await (const { count, values, cells } of batches) {
    for (let row = 0; row < count; row++) {
      for (let index = 0; values && index < width; index++) {
        buffer.float32(values.data[row * width + index]);
        buffer.character(index + 1 < names.length ? COMMA : NEWLINE);
      }
      for (let column = 0; column < columns.length; column++) {
        const cell = cells[column][row];
        if (cell !== null && isFloat[column]) buffer.float32(cell as number);
        else if (cell !== null) buffer.text(spellers[column](cell));
        buffer.character(column + 1 < columns.length ? COMMA : NEWLINE);
      }
    }
    await sink.write(buffer.take());
    rows += count;
  }
  return rows;
};
