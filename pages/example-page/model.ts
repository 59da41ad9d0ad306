import { type LoadOptions, load, type Model } from "aec-onnx/runtime";

export { toImageData } from "aec-onnx/runtime";

/** Loads the model in this module's folder, wherever the page is. */
export function loadModel(options?: LoadOptions): Promise<Model> {
  return load(new URL(".", import.meta.url), options);
}
