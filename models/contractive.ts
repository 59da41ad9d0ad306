// A code that barely moves when its input moves off the data.
import { autoencoder, contractive, plain } from "aec-onnx";

export default autoencoder({
  data: "fashion-sample",
  latent: plain(256, "sigmoid"),
  tied: true,
  penalties: [contractive({ weight: 0.3 })],
});
