import { load } from "aec-onnx/runtime";
import { callOf } from "../calls.ts";
import { pace } from "../pace.ts";
import { feature, x } from "./given.ts";

const work = await callOf(await load("model", { device: "wasm" }), feature, x.data);

export const round = (milliseconds: number): Promise<number> => pace(work, milliseconds);
