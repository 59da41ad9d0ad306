// aec-onnx/runtime in Node.
import { openBundle } from "./bundle.ts";
import { Model } from "./model.ts";
import { nodeEngine } from "./node-engine.ts";
import { nodeSource } from "./node-source.ts";
import type { LoadOptions } from "./public.ts";

export * from "./public.ts";

/** Loads a bundle from a folder or a URL. */
export async function load(location: string | URL, options: LoadOptions = {}): Promise<Model> {
  return new Model(await openBundle(nodeSource(location, options)), await nodeEngine(options.device));
}
