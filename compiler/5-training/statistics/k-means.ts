import type { Random } from "../../../runtime/random.ts";
import { type Tensor, takeRows } from "../../../schemas/tensor.ts";
import * as ops from "../../3-graph/ops.ts";
import { nearestEntry, tally } from "../../4-network/latents/codebook.ts";
import { type Backend, withSession } from "../../6-backends/backend.ts";

const ITERATIONS = 10;

export interface Clusters {
  centres: Tensor;
  /** Each point's centre. */
  codes: Tensor;
  /** Each point less its centre. */
  remainders: Tensor;
}

/** Lloyd's algorithm on `[rows, dim]`, started from random points. An empty cluster stays where it is. */
export function kMeans(points: Tensor, size: number, random: Random, backend: Backend): Promise<Clusters> {
  const [rows, dim] = points.shape;
  const [x, centres] = [ops.input("points", points.shape), ops.input("centres", [size, dim])];
  const codes = nearestEntry(x, centres);
  const { counts, sums } = tally(x, codes, size);
  const moved = ops.select(ops.greater(counts, 0), ops.div(sums, ops.maximum(counts, 1)), centres);
  const graph = { moved, codes, remainders: ops.sub(x, ops.gather(moved, codes)) };

  const order = random.permutation(rows);
  const start = takeRows(
    points,
    new Int32Array(size).map((_, index) => order[index % rows]),
  );
  return withSession(backend, graph, async (session) => {
    let result = await session.run({ points, centres: start });
    for (let iteration = 1; iteration < ITERATIONS; iteration++)
      result = await session.run({ points, centres: result.moved });
    return { centres: result.moved, codes: result.codes, remainders: result.remainders };
  });
}
