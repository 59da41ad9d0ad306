// Hinton and Salakhutdinov's recipe: a stack of RBMs, unrolled and then fine-tuned.
import { autoencoder, dense, plain } from "aec-onnx";

export default autoencoder({
  data: "fashion-sample",
  encoder: [dense(256, "sigmoid"), dense(128, "sigmoid")],
  latent: plain(16),
  train: { pretrain: { epochs: 20, method: "rbm" }, epochs: 40 },
});
