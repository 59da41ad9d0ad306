// A source's array in memory: all of it, or a sample.
import { UserError } from "../../runtime/errors.ts";
import { Random } from "../../runtime/random.ts";
import { emptyLike, joinRows, sizeOf, type Tensor, takeRows } from "../../schemas/tensor.ts";
import {
  arrayShape,
  type RowSource,
  type SourceBatch,
  type SourceOptions,
  withSource,
} from "./stream/source.ts";

const MOST_BYTES = 2 ** 31;

export interface Sample {
  rows: Tensor;
  /** The source's rows. */
  total: number;
  /** Where each row lies in the source, rising; absent if all were kept. */
  positions?: Float64Array;
}

export interface SampleOptions extends SourceOptions {
  /** How many rows to keep, given the values in a row and the bytes that they take. Default: 1 GiB of them. */
  mostRows?(values: number, bytes: number): number;
  seed?: number;
  /** Sees every batch, kept or not. */
  check?(batch: SourceBatch): void;
}

/** Files of bytes and files of floats can be mixed. */
function joinParts(parts: Tensor[]): Tensor {
  const isMixed = new Set(parts.map(({ data }) => data.constructor)).size > 1;
  return joinRows(
    isMixed ? parts.map(({ data, shape }) => ({ data: new Float32Array(data), shape })) : parts,
  );
}

/** Reservoir sampling: row i takes a random slot with probability limit / (i + 1). */
async function sample(source: RowSource, options: SampleOptions): Promise<Sample> {
  const { mostRows = (_, bytes) => MOST_BYTES / 2 / bytes, seed = 0, check } = options;
  const random = new Random(seed, "reservoir");
  const width = sizeOf(arrayShape(source));
  let parts: Tensor[] = [];
  let [total, limit] = [0, Infinity];
  let positions: Float64Array | undefined;
  for await (const batch of source.batches) {
    check?.(batch);
    const { values, count } = batch;
    const { data, shape } = values as Tensor;
    if (total === 0) limit = Math.max(1, Math.floor(mostRows(width, width * data.BYTES_PER_ELEMENT)));
    const kept = Math.max(0, Math.min(count, limit - total));
    if (kept > 0) parts.push({ data: data.subarray(0, kept * width), shape: shape.with(0, kept) });
    if (kept < count && (!positions || data.BYTES_PER_ELEMENT > parts[0].data.BYTES_PER_ELEMENT)) {
      parts = [joinParts([...parts, { data: emptyLike(data, 0), shape: shape.with(0, 0) }])];
      positions ??= new Float64Array(limit).map((_, slot) => slot);
    }
    for (let row = kept; positions && row < count; row++) {
      const slot = random.below(total + row + 1);
      if (slot >= limit) continue;
      parts[0].data.set(data.subarray(row * width, (row + 1) * width), slot * width);
      positions[slot] = total + row;
    }
    total += count;
  }
  if (total === 0) return { rows: { data: new Float32Array(), shape: [0, ...arrayShape(source)] }, total };
  if (!positions) return { rows: joinParts(parts), total };
  const places = positions;
  const order = new Int32Array(limit).map((_, slot) => slot).sort((a, b) => places[a] - places[b]);
  return { rows: takeRows(parts[0], order), total, positions: places.sort() };
}

/** A uniform sample, in the source's order, from one pass over input of any size. */
export function readSample(paths: string | string[], options: SampleOptions = {}): Promise<Sample> {
  return withSource(paths, options, (source) => sample(source, options));
}

/** Reads a data file or a folder of them whole; or one part of a named set. */
export function readArray(
  path: string,
  part: "images" | "labels" = "images",
  input?: SourceOptions["input"],
): Promise<Tensor> {
  return withSource(path, { part, input }, async (source) => {
    const shape = arrayShape(source);
    const parts: Tensor[] = [];
    let rows = 0;
    for await (const { values, count } of source.batches) {
      parts.push(values as Tensor);
      rows += count;
      if ((source.rows ?? rows) * sizeOf(shape) * parts[0].data.BYTES_PER_ELEMENT > MOST_BYTES)
        throw new UserError(
          `${path}: it holds more than 2 GiB, which is the limit. Split it, or use a sample.`,
        );
    }
    return rows === 0 ? { data: new Float32Array(), shape: [0, ...shape] } : joinParts(parts);
  });
}
