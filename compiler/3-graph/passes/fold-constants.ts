import { arrayTypes, sizeOf } from "../../../schemas/tensor.ts";
import { interpret } from "../interpreter.ts";
import type { Graph, Node } from "../ir.ts";
import * as ops from "../ops.ts";
import { rewrite } from "./rewrite.ts";

/** A node of constants becomes a constant, unless that would store more than its inputs do. */
export function folded(node: Node): Node {
  if (node.inputs.length === 0 || node.inputs.some((input) => input.op !== "constant")) return node;
  const stored = node.inputs.reduce((total, input) => total + sizeOf(input.shape), 0);
  if (sizeOf(node.shape) > stored) return node;
  return ops.constant({ data: new arrayTypes[node.dtype](interpret(node)), shape: node.shape });
}

export function foldConstants(graph: Graph): Graph {
  return rewrite(graph, folded);
}
