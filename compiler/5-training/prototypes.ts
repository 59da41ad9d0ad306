// Distance to the nearest neighbours, without keeping any row: each prototype is a mean of a few.
import type { Random } from "../../runtime/random.ts";
import { mapValues, range, type Tensor, type Tensors } from "../../schemas/tensor.ts";
import type { Graph, Node } from "../3-graph/ir.ts";
import * as ops from "../3-graph/ops.ts";
import { type Backend, runOnce } from "../6-backends/backend.ts";
import { FEWEST_ROWS } from "./statistics/gaussian-mixture.ts";
import { kMeans } from "./statistics/k-means.ts";
import { principalComponents } from "./statistics/pca.ts";

const MOST_PROTOTYPES = 1024;
const ROWS_PER_PROTOTYPE = 1.5;
/** So many of a prototype's rows, the nearest, carry half of its weight. An even mean falls short of sparse regions. */
const CLOSEST_ROWS = 2;
/** Their products with a batch then stay in a CPU's cache. */
const PROTOTYPES_AT_ONCE = 256;
const ROWS_PER_CLUSTER = 10;
const MOST_SHRUNK = 64;
/** Of the mean variance. */
const METRIC_RIDGE = 0.3;
/** A squared distance below this is rounding. */
const LEAST_DISTANCE = 1e-5;

/** `[centres, rows]`: larger for a row that is nearer. */
export function nearness(centres: Tensor, rows: Node): Node {
  const products = ops.matmul(ops.constant(centres), rows, { transposeB: true });
  return ops.sub(products, ops.mul(ops.sumRows(ops.square(rows)), 0.5));
}

/**
 * x − (x · basisᵀ) · shrunk makes each direction count for less, the more that neighbours differ along it: by
 * √(ridge / (ridge + variance)), with the variance that is left within small clusters.
 */
async function fitMetric(rows: Tensor, random: Random, backend: Backend): Promise<Tensors> {
  const [count, width] = rows.shape;
  const size = Math.min(MOST_PROTOTYPES, Math.ceil(count / ROWS_PER_CLUSTER));
  const { remainders } = await kMeans(rows, size, random, backend);
  const { basis, variances } = await principalComponents(
    remainders as Tensor<Float32Array>,
    MOST_SHRUNK,
    backend,
  );
  const ridge = 1e-6 + METRIC_RIDGE * variances.reduce((mean, value) => mean + value / variances.length, 0);
  const data = basis.data.map(
    (value, index) => value * (1 - Math.sqrt(ridge / (ridge + variances[Math.floor(index / width)]))),
  );
  return { basis, shrunk: { data, shape: basis.shape } };
}

function inMetric(x: Node, { basis, shrunk }: Graph): Node {
  return ops.sub(x, ops.matmul(ops.matmul(x, basis, { transposeB: true }), shrunk));
}

/** The rows nearest to each k-means centre give a prototype p. Each column of `points` is (p, −‖p‖² / 2). */
export async function fitPrototypes(given: Tensor, random: Random, backend: Backend): Promise<Tensors> {
  const metric = await fitMetric(given, random, backend);
  const x = ops.input("x", given.shape);
  const { rows } = await runOnce(
    backend,
    { rows: inMetric(x, mapValues(metric, ops.constant)) },
    { x: given },
  );
  const count = rows.shape[0];
  const size = Math.min(MOST_PROTOTYPES, Math.ceil(count / ROWS_PER_PROTOTYPE));
  const { centres } = await kMeans(rows, size, random, backend);

  const near = nearness(centres, x);
  const halves = [CLOSEST_ROWS, FEWEST_ROWS]
    .map((members) => Math.min(members, count))
    .map((members) => ops.div(ops.matmul(ops.topMask(near, members), x), 2 * members));
  const means = ops.addAll(halves);
  const points = ops.concat([means, ops.mul(ops.sum(ops.square(means), [1]), -0.5)], 1);
  return { ...metric, ...(await runOnce(backend, { points: ops.transpose(points) }, { x: rows })) };
}

/** `[batch, features]` with a last column of ones, which lets a matrix product add a bias. */
export function withOnes(x: Node): Node {
  return ops.concat([x, ops.add(ops.mul(ops.slice(x, 1, 0, 1), 0), 1)], 1);
}

/** `[batch, 1]`: the least ‖x − p‖². */
export function tracePrototypes(given: Node, prototypes: Graph): Node {
  const features = inMetric(given, prototypes);
  const { points } = prototypes;
  const size = points.shape[1];
  const biased = withOnes(features);
  const nearest = range(Math.ceil(size / PROTOTYPES_AT_ONCE))
    .map((part) =>
      ops.slice(points, 1, part * PROTOTYPES_AT_ONCE, Math.min(size, (part + 1) * PROTOTYPES_AT_ONCE)),
    )
    .map((some) => ops.max(ops.matmul(biased, some), [1]))
    .reduce((a, b) => ops.maximum(a, b));
  return ops.maximum(ops.sub(ops.sum(ops.square(features), [1]), ops.mul(nearest, 2)), LEAST_DISTANCE);
}
