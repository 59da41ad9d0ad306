// A network as peers read it: plain layers, aec's weights and data, and what aec computes from them, which each peer must match.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  arrayTypes,
  bytesOf,
  type DType,
  dtypeOf,
  mapValues,
  type Shape,
  type Tensors,
} from "../../schemas/tensor.ts";

/** Its tensors are `NAME.weight` and `NAME.bias`: `[inputs, outputs]`, or `[...kernel, large channels, small channels]`. */
export interface Layer {
  name: string;
  kind: "dense" | "conv" | "convTranspose";
  activation: string;
  input: Shape;
  output: Shape;
  /** The layer whose weights it uses, transposed. */
  tiedTo?: string;
  stride?: number;
  /** On each side. */
  padding?: number;
}

export interface Description {
  encoder: Layer[];
  /** The code's layer and, in a VAE, that of logVar. */
  heads: Layer[];
  decoder: Layer[];
  likelihood: string;
  codebook?: { commitment: number; decay: number };
  /** The weight of the contractive penalty. */
  contractive?: number;
  batchSize: number;
  /** How many values are trained. */
  parameters: number;
  /** Of the first batch of `rows`, with `noise`. */
  loss: number;
}

export type StoredDescription = Description & { tensors: Record<string, { dtype: DType; shape: Shape }> };

/** description.json, and each tensor's bytes in a file of its name. */
export function writeDescription(folder: string, description: Description, tensors: Tensors): void {
  mkdirSync(folder, { recursive: true });
  for (const [name, { data }] of Object.entries(tensors)) writeFileSync(join(folder, name), bytesOf(data));
  const layouts = mapValues(tensors, ({ data, shape }) => ({ dtype: dtypeOf(data), shape }));
  writeFileSync(join(folder, "description.json"), JSON.stringify({ ...description, tensors: layouts }));
}

export function readDescription(folder: string): Description & { tensor(name: string): Tensors[string] } {
  const stored: StoredDescription = JSON.parse(readFileSync(join(folder, "description.json"), "utf8"));
  return {
    ...stored,
    tensor(name) {
      const { dtype, shape } = stored.tensors[name];
      return { data: new arrayTypes[dtype](new Uint8Array(readFileSync(join(folder, name))).buffer), shape };
    },
  };
}
