// Graphs as JSON, so that a bundle can be exported again without the code of its layers.
import { arrayTypes, type DType, mapValues, type Shape } from "../../schemas/tensor.ts";
import { type Attributes, type Graph, type Node, type Op, sorted } from "./ir.ts";
import * as ops from "./ops.ts";
import { createNode } from "./shapes.ts";

/** Inputs and outputs are positions in `nodes`. */
export interface StoredGraph {
  nodes: Array<{ op: Op; inputs: number[]; attrs: object }>;
  outputs: Record<string, number>;
}

/** Values are text, since JSON has no infinity. */
interface StoredConstant {
  dtype: DType;
  shape: Shape;
  values: string;
}

export function storeGraph(graph: Graph): StoredGraph {
  const order = sorted(Object.values(graph));
  const positions = new Map(order.map((node, position) => [node, position]));
  const positionOf = (node: Node): number => positions.get(node) as number;
  const attrsOf = ({ op, attrs, dtype, shape }: Node): object =>
    op === "constant" ? ({ dtype, shape, values: attrs.data.join(" ") } satisfies StoredConstant) : attrs;
  return {
    nodes: order.map((node) => ({ op: node.op, inputs: node.inputs.map(positionOf), attrs: attrsOf(node) })),
    outputs: mapValues(graph, positionOf),
  };
}

export function restoreGraph(stored: StoredGraph): Graph {
  const nodes: Node[] = [];
  for (const { op, inputs, attrs } of stored.nodes) {
    if (op === "constant") {
      const { dtype, shape, values } = attrs as StoredConstant;
      nodes.push(ops.constant({ data: new arrayTypes[dtype](values.split(" ").map(Number)), shape }));
    } else {
      const operands = inputs.map((position) => nodes[position]);
      nodes.push(createNode(op, operands, attrs as Attributes[Op]));
    }
  }
  return mapValues(stored.outputs, (position) => nodes[position]);
}
