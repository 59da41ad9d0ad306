// Exactly 16 of 256 units are active for each row.
import { autoencoder, plain, weightDecay } from "aec-onnx";

export default autoencoder({
  data: "fashion-sample",
  latent: plain(256, "linear", { topK: 16 }),
  tied: true,
  penalties: [weightDecay({ weight: 3e-3 })],
});
