// With no activations, an autoencoder finds the same subspace as PCA.
import { autoencoder, plain } from "aec-onnx";

export default autoencoder({
  data: "fashion-sample",
  latent: plain(16),
  likelihood: "squaredError",
});
