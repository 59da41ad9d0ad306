import { load } from "aec-onnx/runtime";
import { enter } from "./page.ts";

const model = await load(".", { device: "wasm" });
await enter(async (z) => (await model.decode(z)).data, model.manifest.latent.shape[0]);
