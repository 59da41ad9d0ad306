// What aec-onnx/runtime exports in Node and in a browser alike.
import type { DownloadOptions } from "./download.ts";
import type { Device } from "./engine.ts";

export type { Manifest, PriorName } from "../schemas/manifest.ts";
export type { Tensor } from "../schemas/tensor.ts";
export type { DownloadProgress } from "./download.ts";
export type { Device } from "./engine.ts";
export { AecError, UserError } from "./errors.ts";
export type { CallOptions, Floats, Latents, Model, SampleOptions } from "./model.ts";
export { type PictureOptions, type Pixels, toImageData, toPixels } from "./pixels.ts";
export type { Condition, Rows } from "./rows.ts";

export interface LoadOptions extends DownloadOptions {
  /** "auto" (the default) falls back to the CPU. A device asked for by name that is missing is an error. */
  device?: Device | "auto";
  /** In a browser, the folder of onnxruntime-web's .wasm files, if the bundler does not emit them. */
  engineFolder?: string | URL;
}
