// CSV and TSV files, a batch at a time. Cells stay text; what they mean is the model's business.
import Papa from "papaparse";
import { UserError } from "../../../runtime/errors.ts";
import type { Spelling } from "../../../schemas/table.ts";
import type { RowBatch, RowFile } from "./batch.ts";
import type { ByteInput } from "./bytes.ts";
import { type CsvLayout, csvLayout, DELIMITERS, isBlank } from "./csv-layout.ts";
import { MOST_ROW_CHARACTERS, textPieces } from "./text.ts";

interface Parsed {
  data: string[][];
  errors: Array<{ row?: number }>;
  meta: { cursor: number };
}

/**
 * Outside quoted cells every kind of line end becomes \n, and spaces before an opening quote go, since they would
 * make the quote part of the cell. A last \r waits, as its \n may be in the next piece.
 */
function tidied(text: string, delimiters: string, isLast: boolean): string {
  const lineEnd = isLast ? /\r\n?/g : /\r\n|\r(?!$)/g;
  if (!text.includes('"')) return text.replace(lineEnd, "\n");
  const quotedOrEnd = new RegExp(
    `(?<=^|[${delimiters}\\r\\n]) *("[^"]*(?:""[^"]*)*(?:"|$))|${lineEnd.source}`,
    "g",
  );
  return text.replace(quotedOrEnd, (_, quoted = "\n") => quoted);
}

async function* batchesOf(
  input: ByteInput,
  { delimiter, columns, leadingRows }: CsvLayout,
  note: (line: string) => void,
): AsyncGenerator<RowBatch> {
  const width = columns.length;
  let [rest, nextLine, leading, empty] = ["", 1, leadingRows, 0];
  for await (const [piece, isLast] of textPieces(input)) {
    const text = tidied(rest + piece, delimiter, isLast);
    const { data, errors, meta } = new Papa.Parser({ delimiter, newline: "\n" }).parse(
      text,
      0,
      !isLast,
    ) as Parsed;
    rest = text.slice(meta.cursor);
    const hasQuotes = text.includes('"');
    const cells = columns.map(() => new Array<string>(data.length));
    const lines: number[] = [];
    for (const [index, row] of data.entries()) {
      const line = nextLine;
      nextLine += hasQuotes ? row.join("").split("\n").length : 1;
      if (errors[0]?.row === index)
        throw new UserError(
          `line ${line} has a quote that is not closed where its cell ends. Write a quote inside a cell as "".`,
        );
      if (leading-- > 0) continue;
      if (isBlank(row)) {
        empty++;
        continue;
      }
      if (row.length < width || (row.length > width && !isBlank(row.slice(width)))) {
        const mend =
          row.length > width
            ? `Quote any cell that holds "${delimiter}"`
            : "Complete the line, or remove it if it is a note";
        throw new UserError(
          `line ${line} has ${row.length} cell${row.length === 1 ? "" : "s"}, but the header has ${width}. ${mend}.`,
        );
      }
      for (let column = 0; column < width; column++) cells[column][lines.length] = row[column];
      lines.push(line);
    }
    for (const list of cells) list.length = lines.length;
    if (lines.length > 0) yield { count: lines.length, cells, lines };
    if (rest.length > MOST_ROW_CHARACTERS)
      throw new UserError(
        `line ${nextLine} runs on for over 4 MB, which is the limit. Look there for a quote that is not closed.`,
      );
  }
  if (empty > 0) note(`${empty} empty line${empty === 1 ? " is not a row" : "s are not rows"}.`);
}

/** `head` is the text that the file starts with. */
export function csvFile(
  input: ByteInput,
  head: string,
  isWhole: boolean,
  stated: Spelling,
  note: (line: string) => void,
): RowFile {
  const layout = csvLayout(tidied(head, DELIMITERS.join(""), true), isWhole, stated);
  async function* batches(): AsyncGenerator<RowBatch> {
    if (layout.titles > 0)
      note(
        `${layout.titles} line${layout.titles === 1 ? " above the header is a title" : "s above the header are titles"}.`,
      );
    if (!layout.hasHeader) note("the first line is data, so the columns are numbered.");
    yield* batchesOf(input, layout, note);
  }
  return { columns: layout.columns, batches: batches() };
}
