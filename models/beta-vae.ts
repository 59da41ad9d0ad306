// A heavier KL term, and a code of two numbers that `aec sample --grid` can map out.
import { autoencoder, dense, gaussian } from "aec-onnx";

export default autoencoder({
  data: "fashion-sample",
  encoder: [dense(256, "relu"), dense(64, "relu")],
  latent: gaussian(2, { beta: 4, warmupEpochs: 10, freeBits: 0.5 }),
});
