// Graphs for a GPU. No op may add in an order that changes between runs, since resuming relies on equal results;
// and none should fall to the CPU, which makes the device wait.
import { range, sizeOf } from "../../../../schemas/tensor.ts";
import type { Graph, Node } from "../../../3-graph/ir.ts";
import * as ops from "../../../3-graph/ops.ts";
import { optimise } from "../../../3-graph/passes/optimise.ts";
import { rewrite } from "../../../3-graph/passes/rewrite.ts";
import { lowerConvolutions } from "../lower-convolutions.ts";
import { lowerSoftplus } from "../lower-softplus.ts";

/** `ArgMax` gives int64, which WebGPU cannot cast. The first largest entry is the one furthest from the end. */
function argMaxInFloats({ inputs: [x], shape }: Node): Node {
  const last = x.shape[x.shape.length - 1] - 1;
  const fromEnd = ops.max(ops.mul(ops.largest(x), ops.constant(range(last + 1).reverse())), [-1]);
  return ops.cast(ops.reshape(ops.sub(last, fromEnd), shape), "int32");
}

/** A scatter adds atomically, in any order. */
function scatterAsProduct({ inputs: [x, indices], attrs: { axis, size } }: Node<"scatterAdd">): Node {
  const order = range(x.shape.length).with(0, axis).with(axis, 0);
  const swapped = (value: Node): Node => (axis === 0 ? value : ops.transpose(value, order));
  const updates = swapped(x);
  const sums = ops.matmul(ops.oneHot(indices, size), ops.flatten(updates), { transposeA: true });
  return swapped(ops.reshape(sums, updates.shape.with(0, size)));
}

/** So does CUDA's sum over leading axes. */
function sumAsProduct(node: Node<"sum">): Node {
  const [[x], { axes }] = [node.inputs, node.attrs];
  if (x.shape[0] < 0 || axes.some((axis) => axis >= axes.length)) return node;
  const rows = sizeOf(x.shape) / sizeOf(node.shape);
  const ones = ops.constant({ data: new Float32Array(rows).fill(1), shape: [rows, 1] });
  return ops.reshape(ops.matmul(ones, ops.reshape(x, [rows, -1]), { transposeA: true }), node.shape);
}

function lowered(node: Node): Node {
  if (node.op === "cast") return ops.cast(node.inputs[0], node.dtype);
  if (node.op === "argMax") return argMaxInFloats(node);
  if (node.op === "scatterAdd") return scatterAsProduct(node);
  return node.op === "sum" ? sumAsProduct(node) : node;
}

export function prepare(graph: Graph): Graph {
  return optimise(rewrite(lowerSoftplus(lowerConvolutions(optimise(graph), "gpu")), lowered));
}
