// The network of PyTorch's VAE example, 784-400-20, with its batch size and epochs.
import { autoencoder, dense, gaussian } from "aec-onnx";

const hidden = [dense(400, "relu")];

export default autoencoder({
  encoder: hidden,
  latent: gaussian(20),
  decoder: hidden,
  likelihood: "bernoulli",
  train: { epochs: 10, batchSize: 128 },
});
