// aec-onnx/runtime in Node.
import { openBundle } from "./bundle.ts";
import type { Device } from "./engine.ts";
import { Model } from "./model.ts";
import { nodeEngine } from "./node-engine.ts";
import { nodeSource } from "./node-source.ts";

export type { Manifest, PriorName } from "../schemas/manifest.ts";
export type { Tensor } from "../schemas/tensor.ts";
export type { Device } from "./engine.ts";
export { AecError, UserError } from "./errors.ts";
export type { CallOptions, Floats, Latents, Model, SampleOptions } from "./model.ts";
export type { Condition, Rows } from "./rows.ts";

export interface LoadOptions {
  /** "auto" (the default) falls back to the CPU. A device asked for by name that is missing is an error. */
  device?: Device | "auto";
}

/** Loads a bundle from a folder or a URL. */
export async function load(location: string | URL, options: LoadOptions = {}): Promise<Model> {
  return new Model(await openBundle(nodeSource(location)), await nodeEngine(options.device));
}
