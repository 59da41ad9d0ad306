// Distance to the nearest neighbours, without keeping any row: each prototype is the mean of a few.
import type { Random } from "../../runtime/random.ts";
import type { Tensor, Tensors } from "../../schemas/tensor.ts";
import type { Graph, Node } from "../3-graph/ir.ts";
import * as ops from "../3-graph/ops.ts";
import { type Backend, runOnce } from "../6-backends/backend.ts";
import { FEWEST_ROWS } from "./statistics/gaussian-mixture.ts";
import { kMeans } from "./statistics/k-means.ts";

const MOST_PROTOTYPES = 512;
const ROWS_PER_PROTOTYPE = 3;
/** Of a prototype's own spread, which makes one in a sparse region count as further away. */
const SPREAD_SHARE = 0.5;

/** The rows nearest to each k-means centre give a prototype. `offsets` are −(‖p‖² + its share of spread) / 2. */
export async function fitPrototypes(rows: Tensor, random: Random, backend: Backend): Promise<Tensors> {
  const count = rows.shape[0];
  const neighbours = Math.min(FEWEST_ROWS, count);
  const { centres } = await kMeans(
    rows,
    Math.min(MOST_PROTOTYPES, Math.ceil(count / ROWS_PER_PROTOTYPE)),
    random,
    backend,
  );
  const x = ops.input("x", rows.shape);
  const lengths = ops.sumRows(ops.square(x));
  const nearness = ops.sub(ops.matmul(ops.constant(centres), x, { transposeB: true }), ops.mul(lengths, 0.5));
  const members = ops.div(ops.topMask(nearness, neighbours), neighbours);
  const points = ops.matmul(members, x);
  const own = ops.sumRows(ops.square(points));
  const spread = ops.relu(ops.sub(ops.sumRows(ops.mul(members, lengths)), own));
  return runOnce(
    backend,
    { points, offsets: ops.mul(ops.add(own, ops.mul(spread, SPREAD_SHARE)), -0.5) },
    { x: rows },
  );
}

/** `[batch, 1]`: the least of ‖x − p‖² + p's share of spread. */
export function tracePrototypes(features: Node, { points, offsets }: Graph): Node {
  const nearest = ops.max(ops.add(ops.matmul(features, points, { transposeB: true }), offsets), [1]);
  return ops.relu(ops.sub(ops.sum(ops.square(features), [1]), ops.mul(nearest, 2)));
}
