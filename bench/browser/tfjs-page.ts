// The same decoders on TensorFlow.js at its quickest: core ops, fused where it can, with no Layers model on top.
import { setWasmPaths } from "@tensorflow/tfjs-backend-wasm";
import * as tf from "@tensorflow/tfjs-core";
import { readSafetensors } from "../../schemas/safetensors.ts";
import { enter } from "./page.ts";

tf.enableProdMode();
setWasmPaths("./");
const [bytes, started] = await Promise.all([
  fetch("tfjs.safetensors").then((response) => response.arrayBuffer()),
  tf.setBackend("wasm"),
]);
if (!started || !tf.env().getBool("WASM_HAS_SIMD_SUPPORT")) throw new Error("no WebAssembly SIMD backend");

const stored = readSafetensors(new Uint8Array(bytes));
const layer = (name: string): tf.Tensor[] =>
  ["weight", "bias"]
    .map((part) => stored[`decoder.${name}.${part}`])
    .map(({ data, shape }) => tf.tensor(data, [...shape]));

function dense([b, bias]: tf.Tensor[], activation: "relu" | "sigmoid"): (a: tf.Tensor) => tf.Tensor {
  return (a) => tf.fused.matMul({ a, b, bias, activation });
}

function doubling([filter, bias]: tf.Tensor[], side: number): (x: tf.Tensor) => tf.Tensor {
  const [, , outputs, inputs] = filter.shape;
  return (x) => {
    const small = tf.reshape<tf.Rank.R4>(x, [-1, side / 2, side / 2, inputs]);
    return tf.add(
      tf.conv2dTranspose(small, filter as tf.Tensor4D, [x.shape[0], side, side, outputs], 2, "same"),
      bias,
    );
  };
}

const [weight, bias] = layer("0");
const isDense = "decoder.output.weight" in stored;
// A mirrored dense layer is stored transposed.
const first = [isDense ? weight : tf.transpose(weight), bias];
const steps: Array<(x: tf.Tensor) => tf.Tensor> = isDense
  ? [dense(first, "relu"), dense(layer("output"), "sigmoid")]
  : [dense(first, "relu"), doubling(layer("1"), 14), tf.relu, doubling(layer("2"), 28), tf.sigmoid];
const [width] = first[0].shape;

await enter(
  (z, rows) => steps.reduce((x, step) => step(x), tf.tensor(z, [rows, width])).data<"float32">(),
  width,
);
