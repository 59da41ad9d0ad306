// What commands read and write.
import { existsSync, statSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { dirname, extname } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { AecError, messageOf, UserError } from "../../runtime/errors.ts";
import type { Condition } from "../../runtime/rows.ts";
import type { Manifest } from "../../schemas/manifest.ts";
import { type Shape, showShape, type Tensor } from "../../schemas/tensor.ts";
import { isNamedSet } from "../2-data/named-sets.ts";
import { writeNpy } from "../2-data/npy.ts";
import { readArray } from "../2-data/read.ts";
import { imageGrid, isPicture, toUnitRange } from "../8-report/image-grid.ts";

export interface ConditionArguments {
  data?: string;
  labels?: string;
  condition?: string;
}

/** From --condition, from --labels, or from the labels of a named set. */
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
  return source === undefined ? undefined : readArray(source, "labels");
}

function isSameFile(a: string, b: string): boolean {
  const [first, second] = [a, b].map((path) => statSync(path, { throwIfNoEntry: false, bigint: true }));
  return !!first && !!second && first.dev === second.dev && first.ino === second.ino;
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
  if (inputs.some((input) => input && isSameFile(input, path)))
    throw new UserError(`${path} is an input of this command. Choose another -o.`);
  if (existsSync(path) && statSync(path).isDirectory())
    throw new UserError(`${path} is a folder. Choose another -o.`);

  const inUnitRange = picture?.input.fromBytes || picture?.likelihood === "bernoulli";
  return async (rows, columns) => {
    const bytes =
      format === ".png" ? imageGrid(inUnitRange ? rows : toUnitRange(rows), columns) : writeNpy(rows);
    try {
      await mkdir(dirname(path), { recursive: true });
      await writeFileAtomic(path, Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
    } catch (error) {
      throw new AecError(`${path} could not be written (${messageOf(error)}).`);
    }
    console.log(`Wrote ${showShape(rows.shape)} to ${path}`);
  };
}
