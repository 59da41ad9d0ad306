import type { Graph } from "../../3-graph/ir.ts";
import * as ops from "../../3-graph/ops.ts";
import { rewrite } from "../../3-graph/passes/rewrite.ts";

/** softplus x = relu x − log sigmoid |x|. onnxruntime vectorises these ops, and not its own Softplus. */
export function lowerSoftplus(graph: Graph): Graph {
  return rewrite(graph, (node) => {
    if (node.op !== "softplus") return node;
    const [x] = node.inputs;
    return ops.sub(ops.relu(x), ops.log(ops.sigmoid(ops.abs(x))));
  });
}
