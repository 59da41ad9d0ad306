// What shows that each family works, through compile and the exported graphs.
import { readFileSync } from "node:fs";
import * as aec from "aec-onnx";
import { load } from "aec-onnx/runtime";
import { Matrix, SingularValueDecomposition } from "ml-matrix";
import { expect, test } from "vitest";
import { readSafetensors } from "../schemas/safetensors.ts";
import { range, sizeOf, sliceRows } from "../schemas/tensor.ts";
import { expectClose, fashion, normals, uniforms } from "./support/data.ts";
import { workspace } from "./support/workspace.ts";

const { dense, conv, plain, gaussian, codebook } = aec;
const here = workspace();
const [images, labels, unseen] = [
  await fashion(3000),
  await fashion(3000, { part: "labels" }),
  await fashion(500, { test: true }),
];
const strided = { kernel: 4, stride: 2 };
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const rowsOf = (tensor) =>
  range(tensor.shape[0]).map((row) => Array.from(sliceRows(tensor, row, row + 1).data));
const distance = (a, b) => a.reduce((sum, value, index) => sum + (value - b[index]) ** 2, 0);

let count = 0;
async function compiled(model, options = {}) {
  const result = await aec.compile(model, {
    data: images,
    epochs: 8,
    out: here.path(`${count++}.aec`),
    ...options,
  });
  const weights = readSafetensors(readFileSync(`${result.bundle}/weights.safetensors`));
  return { ...result, weights, model: await load(result.bundle) };
}

const reportedPca = ({ report }) =>
  Number(/components<\/dt><dd>([\d.]+)/.exec(readFileSync(report, "utf8"))[1]);

test("a linear autoencoder reaches PCA's error and subspace, in the data's own units", async () => {
  const spreads = [9, 6, 4, 1, 1, 0.5, 0.5, 0.2];
  const rotation = new SingularValueDecomposition(Matrix.from1DArray(8, 8, [...normals([8, 8], 1).data]))
    .leftSingularVectors;
  const centred = Matrix.from1DArray(2000, 8, [...normals([2000, 8]).data])
    .mulRowVector(spreads)
    .mmul(rotation)
    .center("column");
  const data = centred.clone().add(500).to2DArray();
  const result = await compiled({ latent: plain(3) }, { data, epochs: undefined });

  const { diagonal, rightSingularVectors } = new SingularValueDecomposition(centred);
  const optimum = diagonal.slice(3).reduce((sum, value) => sum + value ** 2 / 2000, 0);
  expect((await aec.evaluate(result.bundle, data)).squaredError / optimum).toBeCloseTo(1, 1);
  expect(reportedPca(result) / result.measures.squaredError).toBeCloseTo(1, 1);
  const [origin, ...ends] = rowsOf(
    await result.model.decode([
      [0, 0, 0],
      [1, 0, 0],
      [0, 1, 0],
      [0, 0, 1],
    ]),
  );
  for (const end of ends) {
    const direction = Matrix.rowVector(end).subRowVector(origin);
    expect(
      direction.mmul(rightSingularVectors.subMatrix(0, 7, 0, 2)).norm() / direction.norm(),
    ).toBeGreaterThan(0.999);
  }
});

test("a shallow one beats PCA of the same size on images", async () => {
  const result = await compiled({ latent: plain(32, "relu") }, { data: "fashion-sample", epochs: undefined });
  expect(result.measures.squaredError).toBeLessThan(reportedPca(result));
});

test.each([[[13, 17, 3]], [[1, 9, 1]], [[31, 2]]])(
  "a convolutional one gives %j back at its size",
  async (shape) => {
    const data = uniforms([20, ...shape]);
    const { model } = await compiled(
      {
        input: { shape },
        encoder: [conv(4, "relu", strided), aec.maxPool(3), conv(4, "relu")],
        latent: plain({ channels: 2 }),
      },
      { data, epochs: 1 },
    );
    expect((await model.decode(await model.encode(data))).shape).toEqual(data.shape);
  },
);

test("tying halves the stored weights, and weight decay shrinks them", async () => {
  const model = { encoder: [dense(24, "sigmoid")], latent: plain(8) };
  const matrices = ({ weights }) =>
    Object.entries(weights).flatMap(([name, { data }]) => (name.endsWith(".weight") ? [...data] : []));
  const [free, tied] = [matrices(await compiled(model)), matrices(await compiled({ ...model, tied: true }))];
  const decayed = matrices(
    await compiled({ ...model, tied: true, penalties: [aec.weightDecay({ weight: 0.1 })] }),
  );
  expect(tied.length).toBe(free.length / 2);
  expect(mean(decayed.map((w) => w * w))).toBeLessThan(0.5 * mean(tied.map((w) => w * w)));
});

test("sparsity takes the mean activation near its target, and L1 zeroes units", async () => {
  const sparse = await compiled(
    { latent: plain(48, "sigmoid"), penalties: [aec.sparsity({ target: 0.1, weight: 50 })] },
    { epochs: 20 },
  );
  expect(Math.abs(sparse.measures.activations.mean - 0.1)).toBeLessThan(0.02);
  const active = async (penalties) =>
    (await compiled({ latent: plain(48, "relu"), penalties })).measures.activations.activePerRow;
  expect(await active([aec.l1({ weight: 3 })])).toBeLessThan(0.7 * (await active([])));
});

test("top-k keeps exactly k units, and dead ones are revived", async () => {
  const { model } = await compiled({ latent: plain(128, "linear", { topK: 4 }) }, { epochs: 30 });
  const codes = rowsOf(await model.encode(images));
  expect(new Set(codes.map((code) => code.filter(Boolean).length))).toEqual(new Set([4]));
  expect(range(128).filter((unit) => codes.some((code) => code[unit])).length).toBeGreaterThanOrEqual(125);
});

const draws = { uniform: uniforms(unseen.shape).data, normal: normals(unseen.shape).data };
test.each([
  [aec.gaussianNoise({ std: 0.8 }), (x, at) => x + 0.8 * draws.normal[at]],
  [aec.masking({ rate: 0.4 }), (x, at) => (draws.uniform[at] < 0.4 ? 0 : x)],
  [
    aec.saltAndPepper({ rate: 0.3 }),
    (x, at) => (draws.uniform[at] < 0.3 ? Number(draws.uniform[at] < 0.15) : x),
  ],
])("trained with %j, it cleans noisy test rows better than a plain one", async (corruption, spoil) => {
  const clean = Float32Array.from(unseen.data, (byte) => byte / 255);
  const noisy = clean.map(spoil);
  const error = async ({ model }) =>
    distance((await model.decode(await model.encode(noisy))).data, clean) / 500;
  const denoising = await compiled({ latent: plain(64, "relu"), corruption });
  expect(await error(denoising)).toBeLessThan(
    0.9 * (await error(await compiled({ latent: plain(64, "relu") }))),
  );
  const measured = (await aec.evaluate(denoising.bundle, unseen)).denoising;
  expectClose(
    [measured.noisyError, measured.cleanedError],
    [distance(noisy, clean) / 500, await error(denoising)],
    0.03,
  );
});

test("the Jacobian's measures match a linear encoder's closed forms, and contraction lowers them", async () => {
  const linear = await compiled({ latent: plain(6) });
  const { jacobian } = await aec.evaluate(linear.bundle, unseen, { jacobian: true });
  const weights = Matrix.from1DArray(784, 6, [...linear.weights["latent.weight"].data]);
  expectClose(jacobian.singularValues, new SingularValueDecomposition(weights).diagonal, 1e-3);
  expect(jacobian.norm / weights.norm()).toBeCloseTo(1, 1);
  for (const { ratio } of jacobian.contraction)
    expect(Math.abs((28 * ratio) / weights.norm() - 1)).toBeLessThan(0.15);
  const contracted = await compiled({ latent: plain(6), penalties: [aec.contractive({ weight: 3 })] });
  expect(contracted.measures.jacobian.norm).toBeLessThan(0.6 * jacobian.norm);
});

test.each([
  [
    "dense",
    { encoder: [dense(64, "sigmoid")], latent: plain(16, "sigmoid"), corruption: aec.masking({ rate: 0.1 }) },
    "autoencoder",
  ],
  [
    "convolutional",
    { encoder: [conv(8, "relu", strided), aec.maxPool()], latent: plain({ channels: 4 }) },
    "autoencoder",
  ],
  ["RBM", { encoder: [dense(64, "sigmoid")], latent: plain(16) }, "rbm"],
])("stacked %s layers reconstruct before any fine-tuning", async (_, model, method) => {
  const { measures, histories } = await compiled(
    { ...model, train: { batchSize: 32, pretrain: { epochs: 6, method } } },
    { epochs: 0 },
  );
  expect(histories.map(({ label }) => label)).toEqual(["stage 1 of 2", "stage 2 of 2"]);
  // The mean image's error is 68.
  expect(measures.squaredError).toBeLessThan(35);
});

test("as β grows the KL falls and the error rises; free bits hold the KL up", async () => {
  const measured = async (options) =>
    (await compiled({ encoder: [dense(64, "relu")], latent: gaussian(6, options) })).measures;
  const [low, middle, high] = [
    await measured({ beta: 0.5 }),
    await measured({ beta: 4 }),
    await measured({ beta: 32 }),
  ];
  expect(low.kl).toBeGreaterThan(middle.kl);
  expect(middle.kl).toBeGreaterThan(high.kl);
  expect(low.squaredError).toBeLessThan(middle.squaredError);
  expect(middle.squaredError).toBeLessThan(high.squaredError);
  expect(Math.min(...(await measured({ beta: 32, freeBits: 1 })).klByUnit)).toBeGreaterThan(0.7);
  expect(Math.min(...high.klByUnit)).toBeLessThan(0.3);
});

test("a linear VAE's bounds reach the true log-likelihood of Gaussian data, in its own units", async () => {
  // x = (3a + e₁, 4a + e₂, e₃) · 10: the covariance has eigenvalues 2600, 100 and 100.
  const rows = (seed) =>
    rowsOf(normals([4000, 4], seed)).map(([a, e1, e2, e3]) => [30 * a + 10 * e1, 40 * a + 10 * e2, 10 * e3]);
  const entropy = 0.5 * Math.log((2 * Math.PI * Math.E) ** 3 * 2600 * 100 * 100);
  for (const sigma of [undefined, 10]) {
    const { bundle } = await compiled({ latent: gaussian(1), sigma }, { data: rows(0), epochs: 60 });
    const { negativeElbo, importanceWeighted, activeUnits } = await aec.evaluate(bundle, rows(1), {
      importanceRows: 4000,
    });
    expect(Math.abs(negativeElbo - entropy)).toBeLessThan(0.08);
    expect(Math.abs(importanceWeighted.negativeLogLikelihood - entropy)).toBeLessThan(0.08);
    expect(importanceWeighted.negativeLogLikelihood).toBeLessThanOrEqual(importanceWeighted.negativeElbo);
    expect(activeUnits).toBe(1);
  }
});

test("a conditional VAE's samples are of the class asked for", async () => {
  const { model } = await compiled(
    { encoder: [dense(128, "relu")], latent: gaussian(4), conditional: true },
    { labels, epochs: 40 },
  );
  const known = rowsOf(images).map((row) => row.map((byte) => byte / 255));
  const nearestLabel = (row) => {
    const distances = known.map((other) => distance(row, other));
    return labels.data[distances.indexOf(Math.min(...distances))];
  };
  const condition = range(90).map((row) => [1, 7, 8][row % 3]);
  const samples = rowsOf(await model.sample(90, { seed: 0, condition }));
  expect(mean(samples.map((row, at) => Number(nearestLabel(row) === condition[at])))).toBeGreaterThan(0.75);
});

test("a condition may be a vector, in its own units", async () => {
  const vectors = rowsOf(uniforms([1000, 2])).map(([a, b]) => [1000 * a, b]);
  const data = vectors.map(([a, b]) => [a / 100, 10 * b, a / 100 - 10 * b]);
  const { model } = await compiled(
    { latent: gaussian(1), conditional: true },
    { data, labels: vectors, epochs: 60 },
  );
  expectClose((await model.sample(1, { seed: 0, condition: [700, 0.2] })).data, [7, 2, 5], 0.05);
});

test("a VQ-VAE uses nearly all its entries, and its prior has the data's spatial dependence", async () => {
  const encoder = [conv(8, "relu", strided), conv(16, "relu", strided)];
  const train = { batchSize: 32 };
  const options = { data: sliceRows(images, 0, 700), epochs: 15 };
  const { model, measures, bundle } = await compiled(
    { encoder, latent: codebook({ size: 32, dim: 4 }), train },
    options,
  );
  expect((await aec.evaluate(bundle, unseen)).codebook.used).toBeGreaterThanOrEqual(0.95);
  const sameAsAbove = (codes) =>
    mean(rowsOf(codes).flatMap((row) => row.slice(7).map((code, at) => Number(code === row[at]))));
  const real = sameAsAbove(await model.encode(unseen));
  expect(Math.abs(sameAsAbove(await model.sampleLatents(200, { seed: 0 })) / real - 1)).toBeLessThan(0.15);
  expect(sameAsAbove(await model.sampleLatents(200, { seed: 0, prior: "uniform" }))).toBeCloseTo(1 / 32, 1);
  expect(measures.codebook.perplexity).toBeGreaterThan(8);
});

test("residual stages lower a VQ-VAE's error", async () => {
  const error = async (stages) => {
    const { measures, manifest } = await compiled(
      { latent: codebook({ size: 8, dim: 4, stages }) },
      { data: normals([1000, 4]), epochs: 10 },
    );
    expect(sizeOf(manifest.latent.shape)).toBe(stages);
    return measures.squaredError;
  };
  expect(await error(3)).toBeLessThan(0.4 * (await error(1)));
});

test("the mixture prior finds separate clusters, in their proportions", async () => {
  const data = rowsOf(normals([2000, 3])).map((row, index) =>
    row.map((value) => value + (index % 4 === 0 ? 20 : 0)),
  );
  const { model } = await compiled({ latent: plain(3) }, { data, epochs: 60 });
  const firsts = rowsOf(await model.sample(2000, { seed: 0 })).map(([first]) => first);
  expect(mean(firsts.map((x) => Number(x > 10)))).toBeCloseTo(0.25, 1);
  expect(mean(firsts.map((x) => Math.min(x ** 2, (x - 20) ** 2)))).toBeCloseTo(1, 0);
});
