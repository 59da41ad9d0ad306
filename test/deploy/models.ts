// Small trained bundles for the tests of deployment.
import * as aec from "aec-onnx";
import { load } from "aec-onnx/runtime";
import { fashion } from "../support/data.ts";

const { conv, dense, gaussian, plain, codebook } = aec;
const down = (filters) => conv(filters, "relu", { kernel: 4, stride: 2 });

/** Between them, every kind of latent, layer and prior that reaches an exported graph. */
export const families = {
  vae: { encoder: [dense(32, "relu")], latent: gaussian(8) },
  convolutional: { encoder: [down(16), down(16)], latent: gaussian(8) },
  conditional: { encoder: [dense(32, "relu")], latent: gaussian(4), conditional: true },
  vq: {
    encoder: [down(8), conv(8, "relu", { kernel: 7, stride: 7 })],
    latent: codebook({ size: 16, dim: 4 }),
  },
  denoising: {
    encoder: [conv(4, "gelu"), aec.maxPool(2), aec.batchNorm(), dense(16, "tanh"), aec.layerNorm()],
    latent: plain(8),
    corruption: aec.masking({ rate: 0.2 }),
  },
  contractive: { latent: plain(16, "sigmoid"), tied: true, penalties: [aec.contractive({ weight: 0.1 })] },
  sparse: { latent: plain(32, "linear", { topK: 4 }), likelihood: "gaussian" },
  stacked: {
    encoder: [dense(32, "sigmoid")],
    latent: plain(8, "sigmoid"),
    train: { pretrain: { epochs: 1 } },
  },
};

export async function trainFamily(name, out) {
  const spec = families[name];
  const labels = spec.conditional ? await fashion(300, { part: "labels" }) : undefined;
  const model = aec.autoencoder({
    ...spec,
    train: { epochs: 3, batchSize: 16, warmupSteps: 5, ...spec.train },
  });
  await aec.compile(model, { data: await fashion(300), labels, out, backend: "onnx" });
}

export async function withModel(folder, action) {
  const model = await load(folder, { device: "cpu" });
  return action(model).finally(() => model.dispose());
}

/** The bytes of a page's canvas. */
export function canvasBytes(page, selector = "canvas") {
  return page.$eval(selector, (canvas) => [
    ...canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data,
  ]);
}
