// What the text in a table's first rows shows of its decimal mark, and of its order of day and month.
import type { Spelling } from "../../schemas/table.ts";
import { readInOrder } from "./dates.ts";
import { readWithMark } from "./numbers.ts";

export const SPELLING_ROWS = 5000;

/** The decimal mark of a column whose own `texts` leave it open. `others` is what the other columns agree on. */
export type MarkGuess = (texts: string[], others: Spelling["decimal"]) => Spelling["decimal"];

export const pointUnlessCommas: MarkGuess = (texts, others) =>
  texts.some((text) => text.includes(",")) ? others : ".";

/** The one of two readings that more cells need, if either. */
function settled<Choice>(
  texts: string[],
  choices: [Choice, Choice],
  read: (text: string, choice: Choice) => number,
): Choice | undefined {
  let lead = 0;
  for (const text of texts)
    lead += Number(Number.isNaN(read(text, choices[1]))) - Number(Number.isNaN(read(text, choices[0])));
  return lead === 0 ? undefined : choices[lead > 0 ? 0 : 1];
}

function ownSpelling(texts: string[]): Spelling {
  const marked = texts.filter((text) => /\d[.,]|[.,]\d/.test(text)).slice(0, 500);
  const dated = texts.filter((text) => /^\d\d?[-/.]\d\d?[-/.]/.test(text));
  return {
    decimal: settled(marked, [".", ","], readWithMark),
    dates: settled(dated, ["dmy", "mdy"], readInOrder),
  };
}

/** For each list of cells: what is `stated` or, failing that, what its own text shows, or else the others'. */
export function spellings(
  cells: ReadonlyArray<readonly unknown[]>,
  stated: Spelling,
  guess = pointUnlessCommas,
): Spelling[] {
  const texts = cells.map((list) =>
    [...new Set(list.slice(0, SPELLING_ROWS))]
      .filter((cell) => typeof cell === "string")
      .map((text) => text.trim()),
  );
  const own = texts.map(ownSpelling);
  const shared = <Key extends keyof Spelling>(key: Key): Spelling[Key] => {
    const found = new Set(own.map((spelling) => spelling[key]).filter(Boolean));
    return found.size === 1 ? [...found][0] : undefined;
  };
  const [decimal, dates] = [shared("decimal"), shared("dates")];
  return own.map((spelling, column) => ({
    decimal: stated.decimal ?? spelling.decimal ?? guess(texts[column], decimal),
    dates: stated.dates ?? spelling.dates ?? dates,
  }));
}
