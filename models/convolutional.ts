// Convolutions and pooling, with a code that keeps its 7 × 7 positions.
import { autoencoder, conv, maxPool, plain } from "aec-onnx";

export default autoencoder({
  data: "fashion-sample",
  encoder: [conv(8, "relu"), maxPool(2), conv(16, "relu"), maxPool(2)],
  latent: plain({ channels: 2 }),
  train: { epochs: 12, batchSize: 32 },
});
