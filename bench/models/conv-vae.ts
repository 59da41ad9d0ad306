// The decoder mirrors the encoder: dense to 7 × 7 × 64, then two transposed convolutions.
import { autoencoder, conv, gaussian } from "aec-onnx";

export default autoencoder({
  encoder: [conv(32, "relu", { kernel: 4, stride: 2 }), conv(64, "relu", { kernel: 4, stride: 2 })],
  latent: gaussian(16),
  likelihood: "bernoulli",
  train: { epochs: 5, batchSize: 128 },
});
