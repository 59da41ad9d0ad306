// A variational autoencoder. Point `data` at your own .npy or IDX file; shapes are read from it.
import { autoencoder, dense, gaussian } from "aec-onnx";

export default autoencoder({
  data: "fashion-sample",
  encoder: [dense(400, "relu")],
  latent: gaussian(20),
});
