// A mean of eight rows hides them only if they differ, so what a bundle keeps of small groups is taken over distinct rows.
import { hash } from "node:crypto";
import { bytesOf, sliceRows, type Tensor } from "../../schemas/tensor.ts";
import type { Dataset } from "./dataset.ts";

export interface Distinct {
  /** The first of each set of equal rows. */
  rows: Int32Array;
  /** `[rows, 1]`: the size of each set. */
  copies: Tensor;
}

/** A row of so few categories tells of no one, and how often it occurs is all that there is to learn. */
const FEW_CATEGORIES = 4;

export function distinctRows({ input: { columns }, rows: all }: Dataset, rows: Int32Array): Distinct {
  const isCoarse =
    columns &&
    columns.length <= FEW_CATEGORIES &&
    columns.every(({ kind }) => kind === "category" || kind === "boolean");
  const sets = new Map<string, { first: number; copies: number }>();
  for (const row of rows) {
    const key = isCoarse ? String(row) : hash("sha256", bytesOf(sliceRows(all, row, row + 1).data));
    const set = sets.get(key) ?? { first: row, copies: 0 };
    set.copies++;
    sets.set(key, set);
  }
  return {
    rows: Int32Array.from(sets.values(), ({ first }) => first),
    copies: { data: Float32Array.from(sets.values(), ({ copies }) => copies), shape: [sets.size, 1] },
  };
}
