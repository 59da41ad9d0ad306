// Each layer first learns alone, as a denoising autoencoder. Then the whole is fine-tuned.
import { autoencoder, dense, masking, plain, weightDecay } from "aec-onnx";

export default autoencoder({
  data: "fashion-sample",
  encoder: [dense(256, "sigmoid"), dense(128, "sigmoid")],
  latent: plain(32, "sigmoid"),
  corruption: masking({ rate: 0.25 }),
  penalties: [weightDecay({ weight: 1e-3 })],
  train: { pretrain: { epochs: 20 }, epochs: 40 },
});
