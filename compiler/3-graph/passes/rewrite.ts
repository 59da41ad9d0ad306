import { mapValues, type Tensors } from "../../../schemas/tensor.ts";
import { type Graph, type Node, sorted } from "../ir.ts";
import * as ops from "../ops.ts";
import { createNode } from "../shapes.ts";

/** Rebuilds a graph from its inputs up. `rule` sees each node with its inputs already rewritten. */
export function rewrite(graph: Graph, rule: (node: Node) => Node): Graph {
  const replaced = new Map<Node, Node>();
  const latest = (node: Node): Node => replaced.get(node) as Node;
  for (const node of sorted(Object.values(graph))) {
    const unchanged = node.inputs.every((input) => latest(input) === input);
    replaced.set(node, rule(unchanged ? node : createNode(node.op, node.inputs.map(latest), node.attrs)));
  }
  return mapValues(graph, latest);
}

/** Replaces the named inputs with other nodes. */
export function substitute(graph: Graph, inputs: Graph): Graph {
  return rewrite(graph, (node) => (node.op === "input" ? (inputs[node.attrs.name] ?? node) : node));
}

/** Turns the named inputs into constants. */
export function bind(graph: Graph, values: Tensors): Graph {
  return substitute(graph, mapValues(values, ops.constant));
}
