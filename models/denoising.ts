// Learns to give back clean images from noisy ones.
import { autoencoder, gaussianNoise, plain } from "aec-onnx";

export default autoencoder({
  data: "fashion-sample",
  latent: plain(256, "sigmoid"),
  tied: true,
  corruption: gaussianNoise({ std: 0.4 }),
});
