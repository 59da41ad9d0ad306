// What commands read and write.
import { extname } from "node:path";
import { UserError } from "../../runtime/errors.ts";
import { isPicture } from "../../runtime/pixels.ts";
import { type Condition, conditionRows } from "../../runtime/rows.ts";
import type { Manifest } from "../../schemas/manifest.ts";
import { type Shape, showShape, type Tensor } from "../../schemas/tensor.ts";
import { listImages } from "../2-data/images/listing.ts";
import { isNamedSet } from "../2-data/named-sets.ts";
import { writeNpy } from "../2-data/npy.ts";
import { readArray } from "../2-data/read.ts";
import type { RowBatch, RowLayout } from "../2-data/stream/batch.ts";
import { PIPE } from "../2-data/stream/bytes.ts";
import { checkOutput, withOutput } from "../2-data/stream/output.ts";
import { outputFormat, writeRows } from "../2-data/stream/writers.ts";
import { imageGrid, toUnitRange } from "../8-report/image-grid.ts";

export interface ConditionArguments {
  data?: string;
  labels?: string;
  condition?: string;
}

/** From --condition, from --labels, or from the labels of a named set or a folder of images. */
export async function readCondition(
  { data, labels, condition }: ConditionArguments,
  manifest: Manifest,
): Promise<Condition | undefined> {
  if (condition !== undefined) {
    return manifest.condition?.labels
      ? condition
      : [condition.split(",").map((number) => (number.trim() ? Number(number) : Number.NaN))];
  }
  const source = labels ?? (manifest.condition && data && isNamedSet(data) ? data : undefined);
  if (source !== undefined) return readArray(source, "labels");
  const expected = manifest.condition;
  const folders = expected?.labels && data ? (await listImages(data))?.labels : undefined;
  return expected && folders && conditionRows(folders, expected, folders.length);
}

/** Says what was written: on standard error, if the rows themselves went to standard output. */
export function announce(path: string, line: string): void {
  if (path === PIPE) console.error(line);
  else console.log(line);
}

/** Writes batches in the format that the name gives, and says so. */
export async function writeBatches(
  path: string,
  layout: RowLayout,
  batches: AsyncIterable<RowBatch>,
): Promise<void> {
  if (layout.columns.length > 0 && !outputFormat(path).holdsColumns) {
    const names = layout.columns.map(({ name }) => `"${name}"`).join(", ");
    console.error(`.npy holds only the rows' values. To keep ${names} too, write .parquet.`);
  }
  const rows = await writeRows(path, layout, batches);
  announce(
    path,
    `Wrote ${showShape([rows, ...(layout.array?.shape ?? [])])} to ${path === PIPE ? "standard output" : path}`,
  );
}

export type RowWriter = (rows: Tensor, columns?: number) => Promise<void>;

/** Checks `-o` before any work is done. `picture` is the model whose images the rows are, if they are. */
export function openOutput(
  path: string,
  inputs: Array<string | undefined>,
  rowShape: Shape,
  picture?: Manifest,
): RowWriter {
  const format = extname(path).toLowerCase();
  const formats = picture && isPicture(rowShape) ? [".npy", ".png"] : [".npy"];
  if (!formats.includes(format))
    throw new UserError(
      `${path}: rows of ${showShape(rowShape)} can be written as ${formats.join(" or ")}. Change the name's ending.`,
    );
  checkOutput(path, inputs);

  const inUnitRange = picture?.input.fromBytes || picture?.likelihood === "bernoulli";
  return async (rows, columns) => {
    const bytes =
      format === ".png" ? imageGrid(inUnitRange ? rows : toUnitRange(rows), columns) : writeNpy(rows);
    await withOutput(path, (sink) => sink.write(bytes));
    console.log(`Wrote ${showShape(rows.shape)} to ${path}`);
  };
}
