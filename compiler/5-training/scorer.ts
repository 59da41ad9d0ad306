// scorer.onnx. A detector measures four squared distances, since each alone misses a kind of anomaly. Each is
// taken as standard deviations of its logarithm above the usual, and the score is a soft maximum of those.
import { Random } from "../../runtime/random.ts";
import { mapValues, sizeOf, type Tensor, type Tensors } from "../../schemas/tensor.ts";
import { BATCH, type Graph, type Node } from "../3-graph/ir.ts";
import * as ops from "../3-graph/ops.ts";
import { inOwnUnits, traceRoundTrip } from "../4-network/inference.ts";
import type { Network } from "../4-network/network.ts";
import { fitDensity, traceDensity } from "./density.ts";
import { type Job, overRows, overTrainingRows } from "./job.ts";
import { fitPrototypes, tracePrototypes } from "./prototypes.ts";
import { principalComponents } from "./statistics/pca.ts";

const MOST_DIRECTIONS = 64;
const ROWS_PER_COMPONENT = 40;
const MOST_ROWS = 30_000;
const MOST_VALUES = 2 ** 23;
/** The least variance in any direction, for standardised values and for those in 0..1. */
const RIDGE = { standard: 0.1, unit: 0.01 };
const VOTES = {
  /** To the nearest prototype: rows in empty regions. */
  prototype: 0.4,
  /** Mahalanobis, from the likeliest Gaussian of a mixture: rows that break their cluster's correlations. */
  mixture: 0.4,
  /** The autoencoder's error: rows off a curved surface. */
  error: 0.1,
  /** From the mean: rows far out along that surface, where the others extrapolate. */
  centre: 0.1,
};
/** Of a distance's median. It keeps distances near zero from spreading the logarithms. */
const FLOOR = 0.05;
/** What each number adds to the score that is missing, and never was in training. It counts standard deviations. */
const NEWLY_MISSING = 10;

/** log(distance), in standard deviations of the `seen` ones above their mean. */
function standardLog(distance: Node, seen: Tensor): Node {
  const values = Float64Array.from(seen.data).sort();
  const mean = (all: Float64Array): number => all.reduce((sum, value) => sum + value / all.length, 0);
  const floor = FLOOR * Math.max(values[Math.floor(values.length / 2)], 0.01);
  const logs = values.map((value) => Math.log(value + floor));
  const centre = mean(logs);
  const spread = Math.sqrt(0.01 + mean(logs.map((value) => (value - centre) ** 2)));
  return ops.div(ops.sub(ops.log(ops.add(distance, floor)), centre), spread);
}

/** Each row adds up to 1, evenly where it was all zeros. */
function sharesOf(blame: Node): Node {
  const positive = ops.add(blame, 1e-20);
  return ops.div(positive, ops.sum(positive, [1]));
}

/** `blame` is by feature, and `expected` in scaled units. Each value's contribution is its share of the blame. */
function scorerGraph(network: Network, strangeness: Node, blame: Node, expected: Node): Graph {
  const { table, input } = network;
  let contributions = ops.mul(sharesOf(table?.byColumn(blame) ?? blame), strangeness);
  if (table) {
    const missing = table.newlyMissing(ops.input("x", [BATCH, ...input.shape]));
    contributions = ops.add(contributions, ops.mul(missing, NEWLY_MISSING));
  }
  const shaped = (values: Node): Node => ops.reshape(values, [BATCH, ...input.shape]);
  return {
    score: ops.sumRows(contributions),
    contributions: shaped(contributions),
    expected: inOwnUnits(network, table ? expected : shaped(expected)),
  };
}

/** A table's plain autoencoder scores by its error. Other models that are not detectors need no graph for that. */
export async function fitScorer(job: Job, known: Tensors): Promise<{ scorer?: Graph; weights: Tensors }> {
  const { network, split, backend } = job;
  const { anomaly, train } = network.spec;
  if (!anomaly && !network.table) return { weights: known };
  const { features, rebuilt } = mapValues(traceRoundTrip(network), ops.flatten);
  const squares = ops.square(ops.sub(features, rebuilt));
  const error = ops.sum(squares, [1]);
  if (!anomaly) return { weights: known, scorer: scorerGraph(network, error, squares, rebuilt) };

  const mostRows = Math.min(MOST_ROWS, MOST_VALUES / sizeOf(features.shape.slice(1)));
  const rows = (await overTrainingRows(job, { features }, known, mostRows)).features as Tensor<Float32Array>;
  const pca = await principalComponents(rows, MOST_DIRECTIONS, backend);
  const weights = { ...known };
  const stored = (name: string, tensors: Tensors): Graph =>
    mapValues(tensors, (tensor, part) => {
      weights[`${name}.${part}`] = tensor;
      return ops.input(`${name}.${part}`, tensor.shape);
    });
  const random = new Random(train.seed, "detector");
  const ridge = network.inUnitRange ? RIDGE.unit : RIDGE.standard;
  const size = Math.max(1, Math.min(anomaly.components, Math.floor(rows.shape[0] / ROWS_PER_COMPONENT)));
  const gaussian = stored("gaussian", await fitDensity(rows, pca, 1, ridge, random, backend));
  const whole = traceDensity(features, gaussian);
  const local = traceDensity(
    features,
    stored("mixture", await fitDensity(rows, pca, size, ridge, random, backend)),
  );
  const distances: Record<keyof typeof VOTES, Node> = {
    prototype: tracePrototypes(features, stored("prototypes", await fitPrototypes(rows, random, backend))),
    mixture: local.distance,
    error,
    centre: ops.sum(ops.square(ops.sub(features, gaussian.centre)), [1]),
  };

  // Rows that were fitted to lie closer than new ones do, so the usual sizes come from held-out rows.
  const seen = await overRows(job, distances, weights, split.validation);
  const votes = Object.entries(VOTES).map(([name, vote]) =>
    ops.add(standardLog(distances[name as keyof typeof VOTES], seen[name]), Math.log(vote)),
  );
  // log(1 + Σ vote · exp(deviations)), without overflow.
  const largest = ops.relu(votes.reduce((a, b) => ops.maximum(a, b)));
  const terms = [ops.constant(0), ...votes].map((vote) => ops.exp(ops.sub(vote, largest)));
  const score = ops.add(largest, ops.log(ops.addAll(terms)));
  // A gross fault can land a row in the wrong component, so one Gaussian over all rows has an equal say in the reasons.
  const [wholeShare, localShare] = [whole, local].map(({ blame }) => sharesOf(blame));
  const expected = ops.select(ops.greater(localShare, wholeShare), local.expected, whole.expected);
  return { weights, scorer: scorerGraph(network, score, ops.add(wholeShare, localShare), expected) };
}
