import { load } from "aec-onnx/runtime";
import { callOf } from "../calls.ts";
import { pace } from "../pace.ts";
import { feature, x } from "./given.ts";

const model = await load("model", { device: "wasm" });
const work = await callOf(model, feature, x.data);

export const roundTrip = async (): Promise<number[]> => [...(await model.decode(await model.encode(x))).data];

export const round = (milliseconds: number): Promise<number> => pace(work, milliseconds);
