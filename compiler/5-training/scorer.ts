// scorer.onnx. A detector measures five squared distances, since each alone misses a kind of anomaly. Each is
// taken as standard deviations of its logarithm above the usual, and the score is a soft maximum of those.
import { Random } from "../../runtime/random.ts";
import type { FloatTensors } from "../../schemas/safetensors.ts";
import { mapValues, sizeOf, type Tensor, type Tensors } from "../../schemas/tensor.ts";
import { BATCH, type Graph, type Node } from "../3-graph/ir.ts";
import * as ops from "../3-graph/ops.ts";
import { inOwnUnits, traceRoundTrip } from "../4-network/inference.ts";
import type { Network } from "../4-network/network.ts";
import {
  fitDensity,
  fitNeighbourhoods,
  fitSubspace,
  type Projection,
  type Subspace,
  traceExplanation,
  traceProjection,
  traceSurprise,
} from "./density.ts";
import { type Job, overRows, overTrainingRows } from "./job.ts";
import { fitPrototypes, tracePrototypes } from "./prototypes.ts";

const ROWS_PER_COMPONENT = 25;
const MOST_ROWS = 30_000;
const MOST_VALUES = 2 ** 23;
/** The least variance in any direction, for standardised values and for those in 0..1. */
const RIDGE = { standard: 0.1, unit: 0.01 };
/** Of that, for the mixture, whose components each fit more rows than a neighbourhood does. */
const MIXTURE_RIDGE_SHARE = 0.3;
const VOTES = {
  /** To the nearest prototype: rows in empty regions. */
  prototype: 0.285,
  /** From the likeliest neighbourhood's Gaussian: rows just off the surface that their neighbours lie on. */
  neighbourhood: 0.285,
  /** From the likeliest Gaussian of a mixture: rows that break their cluster's correlations, and rare clusters. */
  mixture: 0.285,
  /** The autoencoder's error: rows off a curved surface. */
  error: 0.05,
  /** From the mean: rows far out along that surface, where the others extrapolate. */
  centre: 0.095,
};
/** How closely the soft maximum follows the largest. */
const SHARPNESS = 1.5;
/** Of a distance's median. It keeps distances near zero from spreading the logarithms. */
const FLOOR = 0.05;
/** What each number adds to the score that is missing, and never was in training. It counts standard deviations. */
const NEWLY_MISSING = 10;
/** In squared standard deviations. A row at a Gaussian's very centre has only rounding to blame, which stays below this. */
const LEAST_BLAME = 1e-4;

/** log(vote) + sharpness · d, where log(distance) lies d standard deviations of the `seen` ones above their mean. */
function logVote(distance: Node, seen: Tensor, vote: number): Node {
  const values = Float64Array.from(seen.data).sort();
  const mean = (all: Float64Array): number => all.reduce((sum, value) => sum + value / all.length, 0);
  const floor = FLOOR * Math.max(values[Math.floor(values.length / 2)], 0.01);
  const logs = values.map((value) => Math.log(value + floor));
  const centre = mean(logs);
  const spread = Math.sqrt(0.01 + mean(logs.map((value) => (value - centre) ** 2)));
  const slope = SHARPNESS / spread;
  return ops.add(ops.mul(ops.log(ops.add(distance, floor)), slope), Math.log(vote) - slope * centre);
}

/** Each row adds up to 1, evenly where it was all far below `least`. */
function sharesOf(blame: Node, least = 1e-20): Node {
  const positive = ops.add(blame, least);
  return ops.div(positive, ops.sum(positive, [1]));
}

/** `blame` is by feature, and `expected` in scaled units. Each value's contribution is its share of the blame. */
function scorerGraph(network: Network, strangeness: Node, blame: Node, expected: Node): Graph {
  const { table, input } = network;
  let score = strangeness;
  let contributions = ops.mul(sharesOf(table?.byColumn(blame) ?? blame), strangeness);
  if (table) {
    const missing = table.newlyMissing(ops.input("x", [BATCH, ...input.shape]));
    contributions = ops.add(contributions, ops.mul(missing, NEWLY_MISSING));
    score = ops.add(score, ops.mul(ops.sum(missing, [1]), NEWLY_MISSING));
  }
  const shaped = (values: Node): Node => ops.reshape(values, [BATCH, ...input.shape]);
  return {
    score: ops.reshape(score, [BATCH]),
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
  // Squashing a heavy tail shows its bulk and hides its far end, so the neighbourhoods see the rows without that.
  const unsquashed = network.table?.unsquashed(features) ?? features;
  const rows = (await overTrainingRows(job, { features, unsquashed }, known, mostRows)) as FloatTensors;
  const weights = { ...known };
  const stored = (name: string, tensors: Tensors): Graph =>
    mapValues(tensors, (tensor, part) => {
      weights[`${name}.${part}`] = tensor;
      return ops.input(`${name}.${part}`, tensor.shape);
    });
  const random = new Random(train.seed, "detector");
  const ridge = network.inUnitRange ? RIDGE.unit : RIDGE.standard;
  const view = async (name: "features" | "unsquashed", values: Node): Promise<[Subspace, Projection]> => {
    const subspace = await fitSubspace(rows[name], backend);
    const { centre, basis } = subspace.pca;
    return [subspace, traceProjection(values, stored(name, { centre, basis }))];
  };
  const [subspace, projection] = await view("features", features);
  const [wideSubspace, wideProjection] =
    unsquashed === features ? [subspace, projection] : await view("unsquashed", unsquashed);
  const size = Math.max(
    1,
    Math.min(anomaly.components, Math.floor(subspace.points.shape[0] / ROWS_PER_COMPONENT)),
  );
  const gaussian = stored("gaussian", await fitDensity(subspace, 1, ridge, random, backend));
  const mixture = stored(
    "mixture",
    await fitDensity(subspace, size, MIXTURE_RIDGE_SHARE * ridge, random, backend),
  );
  const neighbourhoods = stored(
    "neighbourhoods",
    await fitNeighbourhoods(wideSubspace, ridge, random, backend),
  );
  const prototypes = stored("prototypes", await fitPrototypes(rows.features, random, backend));
  const distances: Record<keyof typeof VOTES, Node> = {
    prototype: tracePrototypes(features, prototypes),
    neighbourhood: traceSurprise(wideProjection, neighbourhoods),
    mixture: traceSurprise(projection, mixture),
    error,
    centre: ops.sum(ops.square(projection.centred), [1]),
  };

  // Rows that were fitted to lie closer than new ones do, so the usual sizes come from held-out rows.
  const seen = await overRows(job, distances, weights, split.validation);
  const votes = Object.entries(VOTES).map(([name, vote]) =>
    logVote(distances[name as keyof typeof VOTES], seen[name], vote),
  );
  // log(1 + Σ exp(votes)) / sharpness, without overflow.
  const largest = ops.relu(votes.reduce((a, b) => ops.maximum(a, b)));
  const terms = [ops.constant(0), ...votes].map((vote) => ops.exp(ops.sub(vote, largest)));
  const score = ops.div(ops.add(largest, ops.log(ops.addAll(terms))), SHARPNESS);
  // A gross fault can land a row in the wrong component, so one Gaussian over all rows has an equal say in the reasons.
  const [whole, local] = [gaussian, mixture].map((density) => traceExplanation(projection, density));
  const [wholeShare, localShare] = [whole, local].map(({ blame }) => sharesOf(blame, LEAST_BLAME));
  const expected = ops.sub(
    features,
    ops.select(ops.greater(localShare, wholeShare), local.excess, whole.excess),
  );
  return { weights, scorer: scorerGraph(network, score, ops.add(wholeShare, localShare), expected) };
}
