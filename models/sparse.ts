// Each unit is on for about a tenth of the rows.
import { autoencoder, plain, sparsity, weightDecay } from "aec-onnx";

export default autoencoder({
  data: "fashion-sample",
  latent: plain(196, "sigmoid"),
  penalties: [sparsity({ target: 0.1, weight: 3 }), weightDecay({ weight: 3e-3 })],
});
