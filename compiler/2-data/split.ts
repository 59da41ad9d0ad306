import { UserError } from "../../runtime/errors.ts";
import { Random } from "../../runtime/random.ts";

import type { RowStream } from "./shuffle-buffer.ts";

/** Row numbers, in random order. */
export interface Split {
  training: Int32Array;
  validation: Int32Array;
  /** Set when the source has more rows than memory holds. */
  stream?: RowStream;
}

const FEWEST_ROWS = 10;

export function refuseTooFewRows(rows: number): void {
  if (rows < FEWEST_ROWS)
    throw new UserError(
      `there are ${rows} rows, and training needs at least ${FEWEST_ROWS}. The first axis counts the rows.`,
    );
}

/** By default holds out 10% up to 500 rows, then 2% up to 10,000. A detector is calibrated on 20%. */
export function splitRows(rows: number, seed: number, share?: number, isDetector = false): Split {
  const usual = Math.min(isDetector ? 0.2 * rows : Math.max(0.02 * rows, Math.min(0.1 * rows, 500)), 10_000);
  const held = Math.max(1, Math.round(share === undefined ? usual : share * rows));
  const order = new Random(seed, "split").permutation(rows);
  return { training: order.subarray(held), validation: order.subarray(0, held) };
}
