// A mean of eight rows hides them only if they differ, so what a bundle keeps of small groups is taken over distinct rows.
import { hash } from "node:crypto";
import { bytesOf, sliceRows, type Tensor } from "../../schemas/tensor.ts";

export interface Distinct {
  /** The first of each set of equal rows. */
  rows: Int32Array;
  /** `[rows, 1]`: the size of each set. */
  copies: Tensor;
}

export function distinctRows(all: Tensor, rows: Int32Array): Distinct {
  const sets = new Map<string, { first: number; copies: number }>();
  for (const row of rows) {
    const key = hash("sha256", bytesOf(sliceRows(all, row, row + 1).data));
    const set = sets.get(key) ?? { first: row, copies: 0 };
    set.copies++;
    sets.set(key, set);
  }
  return {
    rows: Int32Array.from(sets.values(), ({ first }) => first),
    copies: { data: Float32Array.from(sets.values(), ({ copies }) => copies), shape: [sets.size, 1] },
  };
}
