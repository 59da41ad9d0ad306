// Each image becomes 7 × 7 codes of 6 bits. A second, small network learns to draw new grids of them.
import { autoencoder, codebook, conv } from "aec-onnx";

export default autoencoder({
  data: "fashion-sample",
  encoder: [conv(16, "relu", { kernel: 4, stride: 2 }), conv(32, "relu", { kernel: 4, stride: 2 })],
  latent: codebook({ size: 64, dim: 8 }),
  train: { epochs: 12, batchSize: 32 },
});
