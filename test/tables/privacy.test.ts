// What a detector's bundle keeps of small groups of rows gives none of them away.
import * as api from "aec-onnx";
import { expect, test } from "vitest";
import * as ops from "../../compiler/3-graph/ops.ts";
import { fitNeighbourhoods } from "../../compiler/5-training/density.ts";
import { tracePrototypes } from "../../compiler/5-training/prototypes.ts";
import { runOnce } from "../../compiler/6-backends/backend.ts";
import { readSource } from "../../compiler/7-export/source.ts";
import { openBundle } from "../../runtime/bundle.ts";
import { nodeSource } from "../../runtime/node-source.ts";
import { Random } from "../../runtime/random.ts";
import { tensorFile } from "../../runtime/tensor-file.ts";
import { range } from "../../schemas/tensor.ts";
import { onnx } from "../support/backends.ts";
import { normals } from "../support/data.ts";
import { workspace } from "../support/workspace.ts";

const { path } = workspace();
const random = new Random("privacy");
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

test("no two neighbourhoods are so alike that their difference gives a row away", async () => {
  const [count, ridge] = [200, 0.1];
  const rows = normals([count, 1], 5);
  const { forms } = await fitNeighbourhoods({ points: rows, leftOver: 0 }, ridge, new Random(1), onnx);
  // Along one axis a neighbourhood is a run of 20 rows, which its mean tells from the others.
  const sortedRows = [...rows.data].sort((a, b) => a - b);
  const runs = range(count - 19).map((start) => mean(sortedRows.slice(start, start + 20)));
  const size = forms.shape[1];
  const starts = range(size)
    .map((index) => -forms.data[size + index] / (2 * forms.data[index]))
    .map((centre) => runs.findIndex((run) => Math.abs(run - centre) < 1e-4))
    .sort((a, b) => a - b);
  expect(size).toBeGreaterThan(15);
  expect(starts[0]).toBeGreaterThanOrEqual(0);
  expect(Math.min(...starts.slice(1).map((start, index) => start - starts[index]))).toBeGreaterThanOrEqual(4);
});

test("rows that repeat are not kept in a prototype, a Gaussian or the prior", async () => {
  const people = range(60).map(() => ({ a: random.uniform(), b: random.uniform(), c: random.uniform() }));
  await api.compile(api.anomalyDetector(), {
    data: range(720).map((row) => people[row % 60]),
    out: path("people.aec"),
  });
  const bundle = await openBundle(nodeSource(path("people.aec")));
  const { weights } = await readSource(bundle);
  expect(weights["mixture.forms"].shape[1]).toBeLessThanOrEqual(60 / 8);
  expect(
    (await tensorFile(bundle, "mixture.safetensors", { weights: ["size"] })).weights.shape[0],
  ).toBeLessThanOrEqual(60 / 8);

  // A prototype that was a row would be at no distance from it.
  const x = { data: Float32Array.from(people.flatMap(Object.values)), shape: [60, 3] };
  const standard = range(3).map((column) => {
    const values = people.map((person) => Object.values(person)[column]);
    const mean = values.reduce((sum, value) => sum + value) / 60;
    return { mean, spread: Math.sqrt(values.reduce((sum, value) => sum + (value - mean) ** 2, 0) / 60) };
  });
  const features = {
    ...x,
    data: x.data.map((value, at) => (value - standard[at % 3].mean) / standard[at % 3].spread),
  };
  const part = (name) => ops.constant(weights[`prototypes.${name}`]);
  const distance = tracePrototypes(ops.constant(features), {
    basis: part("basis"),
    shrunk: part("shrunk"),
    points: part("points"),
  });
  const sorted = (await runOnce(onnx, { distance }, {})).distance.data.sort();
  expect(sorted[30]).toBeGreaterThan(0.02);
});

test("a row's one copy does not show in the difference of two means", async () => {
  const people = range(200).map(() => ({ a: random.uniform(), b: random.uniform() }));
  const far = { a: 3, b: -2 };
  await api.compile(api.anomalyDetector(), { data: [...people, far, far], out: path("copy.aec") });
  const { weights } = await readSource(await openBundle(nodeSource(path("copy.aec"))));
  // The last row of [P | −Pμ]ᵀ, where μ is the Gaussian's mean less the subspace's centre.
  for (const pull of weights["gaussian.pulls"].data.slice(-2)) expect(Math.abs(pull)).toBeLessThan(1e-4);
});
