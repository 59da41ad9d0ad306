// Draws the class that you ask for: aec sample model.aec --condition 8 -o bags.png
import { autoencoder, dense, gaussian } from "aec-onnx";

export default autoencoder({
  data: "fashion-sample",
  encoder: [dense(400, "relu")],
  latent: gaussian(10),
  conditional: true,
});
