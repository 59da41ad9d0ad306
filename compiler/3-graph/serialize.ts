// Graphs as JSON, so that a bundle can be exported again without the code of its layers.
import {
  all,
  type Check,
  fields,
  listOf,
  oneOf,
  recordOf,
  text,
  where,
  whole,
} from "../../runtime/json-checks.ts";
import { arrayTypes, type DType, mapValues, type Shape, sizeOf } from "../../schemas/tensor.ts";
import {
  type Attributes,
  binaryOps,
  forEachOp,
  type Graph,
  type Node,
  type Op,
  sorted,
  unaryOps,
} from "./ir.ts";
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

/** Of one node, for one row. No model's weights or feature maps come near it. */
const MOST_VALUES = 2 ** 28;

const extent = whole(0, MOST_VALUES);
const axis = whole(0, 7);
const shape = all(
  listOf(whole(-MOST_VALUES, MOST_VALUES)),
  where((extents: Shape) => extents.length <= 8 && Math.abs(sizeOf(extents)) <= MOST_VALUES),
);
const dtype = oneOf(Object.keys(arrayTypes));
const flag = oneOf([true, false]);
const grid = all(listOf(whole(1)), shape);
const window = { large: grid, small: grid, kernel: grid, stride: grid, before: listOf(extent) };

/** How many inputs each op has (undefined: any number), and its attributes. */
const signatures: Record<Op, [inputs: number | undefined, attrs: Record<string, Check>]> = {
  ...forEachOp([...unaryOps, "argMax"], [1, {}]),
  ...forEachOp(binaryOps, [2, {}]),
  ...forEachOp(["sum", "max"], [1, { axes: listOf(axis) }]),
  ...forEachOp(["reshape", "broadcast"], [1, { shape }]),
  ...forEachOp(["conv", "convTranspose", "convFilter"], [2, window]),
  ...forEachOp(["meanPool", "maxPool", "upsample"], [1, window]),
  input: [0, { name: text, shape, dtype }],
  constant: [0, { dtype, shape, values: text }],
  cast: [1, { dtype }],
  topMask: [1, { k: extent }],
  transpose: [1, { order: listOf(axis) }],
  slice: [1, { axis, start: extent, end: extent }],
  pad: [1, { axis, before: extent, after: extent }],
  concat: [undefined, { axis }],
  gather: [2, { axis }],
  scatterAdd: [2, { axis, size: whole(-MOST_VALUES, MOST_VALUES) }],
  matmul: [2, { transposeA: flag, transposeB: flag }],
};

function demand(fault: string | undefined, place: string): void {
  if (fault !== undefined) throw new Error(`"${fault ? `${place}.${fault}` : place}" is missing or wrong`);
}

function restoreNode({ op, inputs, attrs }: StoredGraph["nodes"][number], earlier: Node[]): Node {
  if (op !== "constant") {
    const operands = inputs.map((position) => earlier[position]);
    return createNode(op, operands, attrs as Attributes[Op]);
  }
  const { dtype, shape, values } = attrs as StoredConstant;
  return ops.constant({ data: new arrayTypes[dtype](values.split(" ").map(Number)), shape });
}

/** `stored` comes from a file, so it may be anything. Throws if it is no graph; the caller says which file it was. */
export function restoreGraph(stored: StoredGraph, name = "graph"): Graph {
  demand(fields({ nodes: listOf(fields({ op: oneOf(Object.keys(signatures)) })) })(stored), name);
  const nodes: Node[] = [];
  for (const [position, node] of stored.nodes.entries()) {
    const [count, attrs] = signatures[node.op];
    const inputs = all(
      listOf(whole(0, position - 1)),
      where(({ length }: number[]) => (count === undefined ? length > 0 : length === count)),
    );
    const place = `${name}.nodes.${position}`;
    demand(fields({ inputs, attrs: fields(attrs) })(node), place);
    nodes.push(restoreNode(node, nodes));
    demand(shape(nodes[position].shape), `${place}.shape`);
  }
  demand(recordOf(whole(0, nodes.length - 1))(stored.outputs), `${name}.outputs`);
  return mapValues(stored.outputs, (position) => nodes[position]);
}
