// Several layers. The decoder mirrors them.
import { autoencoder, dense, plain } from "aec-onnx";

export default autoencoder({
  data: "fashion-sample",
  encoder: [dense(512, "silu"), dense(128, "silu")],
  latent: plain(16),
});
