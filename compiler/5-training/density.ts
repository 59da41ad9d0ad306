// A mixture of Gaussians as a measure of strangeness: the whitened error of a mixture of linear autoencoders.
import { inverse } from "ml-matrix";
import type { Random } from "../../runtime/random.ts";
import { range, type Tensor, type Tensors } from "../../schemas/tensor.ts";
import type { Graph, Node } from "../3-graph/ir.ts";
import * as ops from "../3-graph/ops.ts";
import { membership } from "../4-network/table-features.ts";
import type { Backend } from "../6-backends/backend.ts";
import { densityTensors, fitGaussians } from "./statistics/gaussian-mixture.ts";
import { kMeans } from "./statistics/k-means.ts";
import { type Pca, project, toMatrix } from "./statistics/pca.ts";

/** Each `[batch, 1]` or `[batch, features]`. With P the likeliest component's precision and r the residual: */
export interface Strangeness {
  /** rᵀPr */
  distance: Node;
  /** xⱼ − (Pr)ⱼ / Pⱼⱼ: where feature j is expected, given all the others. */
  expected: Node;
  /** (Pr)ⱼ² / Pⱼⱼ: what moving it there takes off the distance. A lone fault gets the most, not what it drags along. */
  blame: Node;
}

/** `ridge` is the least variance in any direction. Outside the principal subspace all directions share one. */
export async function fitDensity(
  rows: Tensor<Float32Array>,
  pca: Pca,
  size: number,
  ridge: number,
  random: Random,
  backend: Backend,
): Promise<Tensors> {
  const [rank, width] = pca.basis.shape;
  const { scores, error } = await project(rows, pca, backend);
  const components = await fitGaussians(scores, await kMeans(scores, size, random, backend), ridge, backend);

  const outside = 1 / (ridge + error / Math.max(1, width - rank));
  const basis = toMatrix(pca.basis);
  const inside = basis.clone().pow(2).sum("column");
  const diagonals = components.flatMap(({ factor }) =>
    inverse(factor)
      .mmul(basis)
      .pow(2)
      .sum("column")
      .map((value, feature) => value + outside * Math.max(0, 1 - inside[feature])),
  );
  return {
    ...densityTensors(components, rank),
    centre: pca.centre,
    basis: pca.basis,
    outside: { data: Float32Array.of(outside), shape: [] },
    diagonals: { data: Float32Array.from(diagonals), shape: [components.length, width] },
  };
}

/** `density` has a node for each tensor that `fitDensity` gave. */
export function traceDensity(features: Node, density: Graph): Strangeness {
  const { centre, basis, inverses, shifts, logWeights, outside, diagonals } = density;
  const [[rank, width], [size]] = [basis.shape, logWeights.shape];
  const blocks = membership(
    range(size * rank).map((row) => Math.floor(row / rank)),
    size,
  );
  const centred = ops.sub(features, centre);
  const points = ops.matmul(centred, basis, { transposeB: true });
  const standard = ops.add(ops.matmul(points, inverses, { transposeB: true }), shifts);
  const distances = ops.matmul(ops.square(standard), blocks);
  const chosen = size > 1 ? ops.largest(ops.add(ops.mul(distances, -0.5), logWeights)) : undefined;
  const own = chosen ? ops.mul(standard, ops.matmul(chosen, blocks, { transposeB: true })) : standard;
  let distance = chosen ? ops.sum(ops.mul(distances, chosen), [1]) : distances;
  let pull = ops.matmul(ops.matmul(own, inverses), basis);
  if (rank < width) {
    const rest = ops.sub(centred, ops.matmul(points, basis));
    distance = ops.add(distance, ops.mul(ops.sum(ops.square(rest), [1]), outside));
    pull = ops.add(pull, ops.mul(rest, outside));
  }
  const step = ops.div(pull, chosen ? ops.matmul(chosen, diagonals) : diagonals);
  return { distance, expected: ops.sub(features, step), blame: ops.mul(pull, step) };
}
