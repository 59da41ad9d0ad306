// A described network on TensorFlow.js at its quickest: core ops, fused where it can, with no Layers model on top.
import type * as Tf from "@tensorflow/tfjs-core";
import type { Tensor } from "../../schemas/tensor.ts";
import type { Description, Layer } from "./description.ts";

type Apply = (x: Tf.Tensor) => Tf.Tensor;
type Call = (rows: Tensor) => Tensor<Float32Array>;

/** Both go from values in JavaScript to values in JavaScript. A VAE's encoder gives only the mean. */
export function tfjsNetwork(
  tf: typeof Tf,
  { encoder, heads, decoder }: Description,
  tensor: (name: string) => Tensor,
): { encode: Call; decode: Call } {
  const upload = ({ data, shape }: Tensor): Tf.Tensor => tf.tensor(data, [...shape]);
  const layerOf = ({ name, kind, input, output, stride = 1, ...layer }: Layer): Apply => {
    const [weights, bias] = [upload(tensor(`${name}.weight`)), upload(tensor(`${name}.bias`))];
    const [filter, activation] = [weights as Tf.Tensor4D, layer.activation as "relu" | "sigmoid" | "linear"];
    return (given) => {
      const rows = given.shape[0];
      if (kind === "dense")
        return tf.fused.matMul({ a: tf.reshape(given, [rows, -1]), b: weights, bias, activation });
      const x = tf.reshape<Tf.Rank.R4>(given, [rows, ...input] as [number, number, number, number]);
      if (kind === "conv")
        return tf.fused.conv2d({ x, filter, strides: stride, pad: "same", bias, activation });
      const shape = [rows, ...output] as typeof x.shape;
      const sum = tf.add(tf.conv2dTranspose(x, filter, shape, stride, "same"), bias);
      return activation === "linear" ? sum : tf[activation](sum);
    };
  };
  const callOf = (layers: Layer[]): Call => {
    const steps = layers.map(layerOf);
    return (rows) => {
      // `tidy` would search a plain result for tensors, value by value.
      const y = tf.tidy(() => steps.reduce((x, step) => step(x), upload(rows)));
      const data = y.dataSync<"float32">();
      y.dispose();
      return { data, shape: y.shape };
    };
  };
  const output = { ...decoder[decoder.length - 1], activation: "sigmoid" };
  return { encode: callOf([...encoder, heads[0]]), decode: callOf(decoder.with(-1, output)) };
}
