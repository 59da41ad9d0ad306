import { sizeOf } from "../../../../schemas/tensor.ts";
import type { Graph } from "../../../3-graph/ir.ts";
import * as ops from "../../../3-graph/ops.ts";
import { rewrite } from "../../../3-graph/passes/rewrite.ts";

/** A sum over the leading axes, such as a bias's gradient, as a product with ones. That has a far quicker kernel. */
export function lowerSums(graph: Graph): Graph {
  return rewrite(graph, (node) => {
    if (node.op !== "sum" || node.dtype !== "float32") return node;
    const [x] = node.inputs;
    const [kept, last] = [sizeOf(node.shape), Math.max(...node.attrs.axes)];
    const rows = sizeOf(x.shape) / kept;
    if (kept === 1 && rows > 1) return ops.reshape(ops.sum(ops.reshape(x, [1, rows]), [1]), node.shape);
    if (rows < 2 || kept < 2 || sizeOf(node.shape.slice(0, last)) !== 1) return node;
    const ones = ops.broadcast(ops.constant(1), [1, rows]);
    return ops.reshape(ops.matmul(ones, ops.reshape(x, [rows, kept])), node.shape);
  });
}
