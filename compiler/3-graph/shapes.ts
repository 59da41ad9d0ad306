import { UserError } from "../../runtime/errors.ts";
import {
  type DType,
  dtypeOf,
  range,
  type Shape,
  sameShape,
  showShape,
  sizeOf,
} from "../../schemas/tensor.ts";
import {
  type Attributes,
  binaryOps,
  dispatch,
  forEachOp,
  type Node,
  type Op,
  type OpTable,
  unaryOps,
} from "./ir.ts";

/** Builds a node, checking its inputs and inferring its shape and type. */
export function createNode<K extends Op>(op: K, inputs: readonly Node[], attrs: Attributes[K]): Node {
  const draft = { op, inputs, attrs } as Node;
  const shape = dispatch(shapeRules, draft, ...inputs.map((input) => input.shape));
  return { ...draft, shape, dtype: inferType(draft) };
}

export function showSymbolic(shape: Shape): string {
  return showShape(
    shape.map((extent) => (extent >= 0 ? extent : extent === -1 ? "batch" : `${-extent}·batch`)),
  );
}

function inferType(node: Node): DType {
  if (node.op === "input" || node.op === "cast") return node.attrs.dtype;
  if (node.op === "constant") return dtypeOf(node.attrs.data);
  return node.op === "argMax" ? "int32" : node.inputs[0].dtype;
}

function demand(condition: boolean, { op, inputs }: Node, expected: string): void {
  if (condition) return;
  const given = inputs.map((input) => showSymbolic(input.shape)).join(" and ");
  throw new UserError(`${op} needs ${expected}, but got ${given}.`);
}

function broadcastShapes(node: Node, a: Shape, b: Shape): Shape {
  const rank = Math.max(a.length, b.length);
  return range(rank).map((axis) => {
    const left = a[axis - rank + a.length] ?? 1;
    const right = b[axis - rank + b.length] ?? 1;
    demand(left === right || left === 1 || right === 1, node, "shapes that broadcast");
    return left === 1 ? right : left;
  });
}

function reduced(node: Node<"sum" | "max">, shape: Shape): Shape {
  const { axes } = node.attrs;
  const exist = axes.every((axis) => axis in shape);
  demand(exist, node, `the axes ${showShape(axes)}`);
  return shape.map((extent, axis) => (axes.includes(axis) ? 1 : extent));
}

function resized(node: Node, axis: number, extent: number): Shape {
  const { shape } = node.inputs[0];
  demand(shape[axis] > 0 && extent > 0, node, `an axis ${axis} of fixed size, and to leave it some entries`);
  return shape.with(axis, extent);
}

/** A feature map on the grid `from` becomes one on the grid `to`. */
function regridded(node: Node, from: Shape, to: Shape, channels?: number): Shape {
  const { shape } = node.inputs[0];
  demand(sameShape(shape.slice(1, -1), from), node, `the positions ${showShape(from)}`);
  return [shape[0], ...to, channels ?? shape[shape.length - 1]];
}

const shapeRules: OpTable<Shape[], Shape> = {
  ...forEachOp(unaryOps, (_: Node, shape: Shape) => shape),
  ...forEachOp(binaryOps, broadcastShapes),
  input: ({ attrs }) => attrs.shape,
  constant: (node) => {
    const { data, shape } = node.attrs;
    if (data.length === sizeOf(shape)) return shape;
    throw new UserError(`a constant of shape ${showShape(shape)} cannot hold ${data.length} values.`);
  },
  cast: (_, shape) => shape,
  sum: reduced,
  max: reduced,
  argMax: (_, shape) => shape.slice(0, -1),
  topMask: (node, shape) => {
    demand(
      node.attrs.k <= shape[shape.length - 1],
      node,
      `at least ${node.attrs.k} entries in the last axis`,
    );
    return shape;
  },
  reshape: (node, from) => {
    const { shape } = node.attrs;
    const known = sizeOf(shape.filter((extent) => extent > 0));
    const to = shape.map((extent) => (extent > 0 ? extent : sizeOf(from) / known));
    demand(
      to.every(Number.isInteger) && sizeOf(to) === sizeOf(from),
      node,
      `the size of ${showSymbolic(shape)}`,
    );
    return to;
  },
  transpose: (node, shape) => {
    const { order } = node.attrs;
    demand(sameShape(order.toSorted(), range(shape.length)), node, `the axes ${showShape(order)}`);
    return order.map((axis) => shape[axis]);
  },
  broadcast: (node, from) => {
    const { shape } = node.attrs;
    const fits = from.every((extent, axis) => extent === shape[axis] || (extent === 1 && shape[axis] > 0));
    demand(fits && from.length === shape.length, node, `a shape that stretches to ${showSymbolic(shape)}`);
    return shape;
  },
  slice: (node, shape) => {
    const { axis, start, end } = node.attrs;
    demand(start >= 0 && end <= shape[axis], node, `the entries ${start} to ${end} of axis ${axis}`);
    return resized(node, axis, end - start);
  },
  pad: (node, shape) => {
    const { axis, before, after } = node.attrs;
    return resized(node, axis, before + shape[axis] + after);
  },
  concat: (node, ...shapes) => {
    const { axis } = node.attrs;
    const rest = shapes.map((shape) => shape.toSpliced(axis, 1));
    const agree = rest.every((shape) => sameShape(shape, rest[0]));
    demand(agree, node, `shapes that differ only in axis ${axis}`);
    const total = shapes.reduce((sum, shape) => sum + shape[axis], 0);
    return resized(node, axis, total);
  },
  gather: (node, values, indices) => {
    demand(indices.length === 1 && node.inputs[1].dtype === "int32", node, "a vector of int32 indices");
    const [chosen, extent] = [node.inputs[1], values[node.attrs.axis]];
    const inside =
      chosen.op !== "constant" || chosen.attrs.data.every((index) => index >= 0 && index < extent);
    demand(inside, node, `indices below ${extent}`);
    return values.with(node.attrs.axis, indices[0]);
  },
  scatterAdd: (node, updates, indices) => {
    demand(sameShape(indices, [updates[node.attrs.axis]]), node, "one index for each update");
    return updates.with(node.attrs.axis, node.attrs.size);
  },
  matmul: (node, a, b) => {
    const [rows, inner] = node.attrs.transposeA ? a.toReversed() : a;
    const [innerB, columns] = node.attrs.transposeB ? b.toReversed() : b;
    demand(a.length === 2 && b.length === 2 && inner === innerB, node, "matrices [m, k] and [k, n]");
    return [rows, columns];
  },
  conv: (node, large, filter) => {
    demand(large.at(-1) === filter.at(-2), node, "a filter for as many channels as the input has");
    return regridded(node, node.attrs.large, node.attrs.small, filter.at(-1));
  },
  convTranspose: (node, small, filter) => {
    demand(small.at(-1) === filter.at(-1), node, "a filter for as many channels as the input has");
    return regridded(node, node.attrs.small, node.attrs.large, filter.at(-2));
  },
  convFilter: ({ attrs }, large, small) => [...attrs.kernel, ...large.slice(-1), ...small.slice(-1)],
  meanPool: (node) => regridded(node, node.attrs.large, node.attrs.small),
  maxPool: (node) => regridded(node, node.attrs.large, node.attrs.small),
  upsample: (node) => regridded(node, node.attrs.small, node.attrs.large),
};
