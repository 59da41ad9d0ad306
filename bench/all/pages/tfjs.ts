import { setWasmPaths } from "@tensorflow/tfjs-backend-wasm";
import * as tf from "@tensorflow/tfjs-core";
import type { Tensors } from "../../../schemas/tensor.ts";
import type { StoredDescription } from "../description.ts";
import { pace } from "../pace.ts";
import { tfjsNetwork } from "../tfjs-network.ts";
import { feature, fetchFloats, x } from "./given.ts";

tf.enableProdMode();
setWasmPaths("./");
if (!(await tf.setBackend("wasm")) || !tf.env().getBool("WASM_HAS_SIMD_SUPPORT"))
  throw new Error("no WebAssembly SIMD backend");

const description: StoredDescription = await (await fetch("model/description.json")).json();
const weights: Tensors = {};
for (const [name, { shape }] of Object.entries(description.tensors))
  if (name !== "rows") weights[name] = { data: await fetchFloats(`model/${name}`), shape };
const { encode, decode } = tfjsNetwork(tf, description, (name) => weights[name]);
const z = encode(x);

export const roundTrip = (): number[] => [...decode(z).data];

export const round = (milliseconds: number): Promise<number> =>
  pace(feature === "encode" ? () => encode(x) : () => decode(z), milliseconds);
