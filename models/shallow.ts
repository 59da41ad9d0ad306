// One ReLU layer in, and one sigmoid layer out.
import { autoencoder, plain } from "aec-onnx";

export default autoencoder({
  data: "fashion-sample",
  latent: plain(32, "relu"),
});
