// The decoder uses the encoder's weights, transposed, and weight decay keeps them small.
import { autoencoder, plain, weightDecay } from "aec-onnx";

export default autoencoder({
  data: "fashion-sample",
  latent: plain(64, "sigmoid"),
  tied: true,
  penalties: [weightDecay({ weight: 3e-3 })],
});
