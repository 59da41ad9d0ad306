import { onnxBackend } from "../../compiler/6-backends/onnx/cpu/backend.ts";
import { tfjsBackend } from "../../compiler/6-backends/tfjs/backend.ts";
import { nodeEngine } from "../../runtime/node-engine.ts";
import { tfjs } from "./optional.ts";

export const engine = await nodeEngine("cpu");
export const onnx = onnxBackend(engine);
export const tensorflow = tfjs && tfjsBackend("cpu");
export const backends = tensorflow ? [onnx, tensorflow] : [onnx];
