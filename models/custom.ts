// A layer and a penalty of your own. `ops` builds the graph; its gradient and its ONNX follow.
import { autoencoder, layer, ops, penalty, plain } from "aec-onnx";

const gated = (units: number) =>
  layer(`gated(${units})`, (input, { parameter }) => {
    const x = ops.flatten(input);
    const project = (name: string) => ops.matmul(x, parameter(name, [x.shape[1], units]));
    return ops.mul(project("value"), ops.sigmoid(project("gate")));
  });

const unitLength = penalty("unit length", ({ code }) =>
  ops.mean(ops.square(ops.sub(ops.sumRows(ops.square(code)), 1))),
);

export default autoencoder({
  data: "fashion-sample",
  encoder: [gated(256)],
  latent: plain(16),
  decoder: [gated(256)],
  penalties: [unitLength],
});
