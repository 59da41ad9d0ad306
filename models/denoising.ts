// Learns to give back clean images from ones with 40% of their pixels zeroed.
import { autoencoder, masking, plain } from "aec-onnx";

export default autoencoder({
  data: "fashion-sample",
  latent: plain(256, "sigmoid"),
  tied: true,
  corruption: masking({ rate: 0.4 }),
});
