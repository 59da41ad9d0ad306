// JSON Lines: one record a line. The keys in the file's start are its columns, and a list of numbers is its array.
import { messageOf, UserError } from "../../../runtime/errors.ts";
import { toTensor } from "../../../runtime/rows.ts";
import { recordCells, recordColumns, type TableRecord } from "../../../runtime/tables/table.ts";
import type { Cell, Column } from "../../../schemas/columns.ts";
import type { Spelling } from "../../../schemas/table.ts";
import type { RowBatch, RowFile } from "./batch.ts";
import type { ByteInput } from "./bytes.ts";
import { MOST_ROW_CHARACTERS, textPieces } from "./text.ts";
import { chooseVector, tableHint, type VectorOptions } from "./vector-column.ts";

const STRING_OR_NUMBER = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;

const MOST_DEPTH = 100;

function isTooDeep(value: unknown, depth = 0): boolean {
  if (typeof value !== "object" || value === null) return false;
  return (
    depth === MOST_DEPTH ||
    (Array.isArray(value) ? value : Object.values(value)).some((part) => isTooDeep(part, depth + 1))
  );
}

function recordsOf(texts: string[], firstLine: number): { records: TableRecord[]; lines: number[] } {
  const lines = texts.flatMap((text, index) => (text.trim() ? firstLine + index : []));
  const records = lines.map((line) => {
    const text = texts[line - firstLine];
    try {
      let record = JSON.parse(text);
      // Ids too long for a double stay exact, as text. The search is quick only once every quote is known to close.
      if (/[^.\d]\d{16}/.test(text))
        record = JSON.parse(
          text.replace(STRING_OR_NUMBER, (part) => (/^-?\d{16,}$/.test(part) ? `"${part}"` : part)),
        );
      if (isTooDeep(record)) throw new Error(`it is nested over ${MOST_DEPTH} deep`);
      if (record instanceof Object && !Array.isArray(record)) return record;
      throw new Error("it is not an object");
    } catch (error) {
      throw new UserError(
        `line ${line} is not one JSON record (${messageOf(error)}). Write one {…} on each line.`,
      );
    }
  });
  return { records, lines };
}

function isVector(value: unknown): value is number[] {
  return Array.isArray(value) && typeof value[0] === "number";
}

/** Cells are text, so a number takes its column's decimal mark. */
function toCell(value: unknown, { decimal }: Column): Cell {
  if (value === null || typeof value === "string") return value;
  const text = JSON.stringify(value);
  return decimal === "," && typeof value === "number" ? text.replace(".", ",") : text;
}

export function jsonLinesFile(
  input: ByteInput,
  head: string,
  isWhole: boolean,
  options: Spelling & VectorOptions,
): RowFile {
  const { records: opening } = recordsOf(head.split("\n").slice(0, isWhole ? undefined : -1), 1);
  const { columns: keys, cells: first } = recordColumns(opening, options);
  const names = keys.map(({ name }) => name);
  const lists = names.filter((_, index) => isVector(first[index][0]));
  const name = chooseVector(names, lists, options);
  const place = name === undefined ? -1 : names.indexOf(name);
  const width = place < 0 ? 0 : (first[place][0] as number[]).length;
  const columns = keys.flatMap((key, index): Column[] => {
    if (index === place) return [];
    const has = (type: string): boolean => first[index].some((cell) => cell !== null && typeof cell === type);
    const decimal = has("number") && !has("string") ? "." : key.decimal;
    return [{ ...key, decimal, type: has("object") ? "json" : "string" }];
  });

  async function* batches(): AsyncGenerator<RowBatch> {
    let [rest, line] = ["", 1];
    for await (const [piece, isLast] of textPieces(input)) {
      const texts = (rest + piece).split("\n");
      rest = isLast ? "" : (texts.pop() as string);
      const { records, lines } = recordsOf(texts, line);
      line += texts.length;
      if (rest.length > MOST_ROW_CHARACTERS)
        throw new UserError(`line ${line} runs on for over 4 MB, which is the limit.`);
      if (records.length === 0) continue;
      const found = recordCells(records, names);
      const vectors = place < 0 ? undefined : (found.splice(place, 1)[0] as number[][]);
      const stray = vectors?.findIndex((vector) => !Array.isArray(vector) || vector.length !== width) ?? -1;
      if (stray >= 0)
        throw new UserError(
          `line ${lines[stray]}: "${name}" is not a list of ${width}, as the first is.${tableHint([names[place]], columns.length)}`,
        );
      const cells = found.map((list, index) => list.map((value) => toCell(value, columns[index])));
      yield { count: records.length, lines, cells, values: vectors && toTensor(vectors) };
    }
  }
  return { columns, array: name === undefined ? undefined : { shape: [width], name }, batches: batches() };
}
