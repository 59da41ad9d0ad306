// Graph-building functions: the IR's own ops first, then those composed from them. Users see these as `ops`.
import { type DType, range, type Shape, sameShape, sizeOf, type Tensor } from "../../schemas/tensor.ts";
import type { ElementwiseOp, Node, Window } from "./ir.ts";
import { createNode } from "./shapes.ts";

export type Operand = Node | number;

export function input(name: string, shape: Shape, dtype: DType = "float32"): Node {
  return createNode("input", [], { name, shape, dtype });
}

export function constant(value: number | readonly number[] | Tensor): Node {
  if (typeof value === "number") return constant({ data: Float32Array.of(value), shape: [] });
  if (!("data" in value)) return constant({ data: Float32Array.from(value), shape: [value.length] });
  return createNode("constant", [], { data: value.data, shape: value.shape });
}

function unary(op: ElementwiseOp): (x: Node) => Node {
  return (x) => createNode(op, [x], {});
}

function binary(op: ElementwiseOp): (a: Operand, b: Operand) => Node {
  const node = (operand: Operand): Node => (typeof operand === "number" ? constant(operand) : operand);
  return (a, b) => createNode(op, [node(a), node(b)], {});
}

export const neg = unary("neg");
export const abs = unary("abs");
export const exp = unary("exp");
export const log = unary("log");
export const sqrt = unary("sqrt");
export const relu = unary("relu");
export const sigmoid = unary("sigmoid");
export const softplus = unary("softplus");
export const tanh = unary("tanh");
export const erf = unary("erf");
export const sign = unary("sign");
/** 1 where x is NaN, else 0. */
export const isMissing = unary("isNaN");
export const nanToZero = unary("nanToZero");
export const stopGradient = unary("stopGradient");
export const add = binary("add");
export const sub = binary("sub");
export const mul = binary("mul");
export const div = binary("div");
export const maximum = binary("maximum");
export const minimum = binary("minimum");
/** 1 where a > b, else 0. */
export const greater = binary("greater");
/** 1 where a = b, else 0. */
export const equal = binary("equal");

export function cast(x: Node, dtype: DType): Node {
  return x.dtype === dtype ? x : createNode("cast", [x], { dtype });
}

function fromStart(x: Node, axis: number): number {
  return axis < 0 ? axis + x.shape.length : axis;
}

function reduce(op: "sum" | "max", x: Node, axes: readonly number[] | undefined): Node {
  if (axes === undefined) return reshape(reduce(op, x, range(x.shape.length)), []);
  return axes.length === 0 ? x : createNode(op, [x], { axes: axes.map((axis) => fromStart(x, axis)) });
}

/** Over `axes`, which keep an extent of 1 (−1 is the last); without them, over everything, to a scalar. */
export function sum(x: Node, axes?: readonly number[]): Node {
  return reduce("sum", x, axes);
}

/** Takes axes as `sum` does. */
export function max(x: Node, axes?: readonly number[]): Node {
  return reduce("max", x, axes);
}

/** The index of the largest entry of the last axis, as int32. */
export function argMax(x: Node): Node {
  return createNode("argMax", [x], {});
}

/** 1 at the `k` largest entries of the last axis, else 0. */
export function topMask(x: Node, k: number): Node {
  return createNode("topMask", [x], { k });
}

/** One extent may be −1. For the batch, pass `x.shape[0]` on. */
export function reshape(x: Node, shape: Shape): Node {
  const result = createNode("reshape", [x], { shape });
  return sameShape(result.shape, x.shape) ? x : result;
}

export function transpose(x: Node, order: readonly number[] = range(x.shape.length).reverse()): Node {
  return createNode("transpose", [x], { order });
}

export function broadcast(x: Node, shape: Shape): Node {
  const ranked = reshape(x, [...shape.slice(x.shape.length).map(() => 1), ...x.shape]);
  return sameShape(ranked.shape, shape) ? ranked : createNode("broadcast", [ranked], { shape });
}

export function slice(x: Node, axis: number, start: number, end: number): Node {
  if (start === 0 && end === x.shape.at(axis)) return x;
  return createNode("slice", [x], { axis: fromStart(x, axis), start, end });
}

/** With zeros. */
export function pad(x: Node, axis: number, before: number, after: number): Node {
  return before === 0 && after === 0
    ? x
    : createNode("pad", [x], { axis: fromStart(x, axis), before, after });
}

export function concat(parts: readonly Node[], axis: number): Node {
  return parts.length === 1 ? parts[0] : createNode("concat", parts, { axis: fromStart(parts[0], axis) });
}

export function gather(values: Node, indices: Node | Int32Array, axis = 0): Node {
  const vector =
    indices instanceof Int32Array ? constant({ data: indices, shape: [indices.length] }) : indices;
  return createNode("gather", [values, vector], { axis: fromStart(values, axis) });
}

/** Adds each update into the slot that its index names, of `size` slots that start at zero. */
export function scatterAdd(updates: Node, indices: Node, size: number, axis = 0): Node {
  return createNode("scatterAdd", [updates, indices], { axis: fromStart(updates, axis), size });
}

export function matmul(a: Node, b: Node, { transposeA = false, transposeB = false } = {}): Node {
  return createNode("matmul", [a, b], { transposeA, transposeB });
}

export function conv(large: Node, filter: Node, window: Window): Node {
  return createNode("conv", [large, filter], window);
}

export function convTranspose(small: Node, filter: Node, window: Window): Node {
  return createNode("convTranspose", [small, filter], window);
}

export function convFilter(large: Node, small: Node, window: Window): Node {
  return createNode("convFilter", [large, small], window);
}

export function meanPool(large: Node, window: Window): Node {
  return createNode("meanPool", [large], window);
}

export function maxPool(large: Node, window: Window): Node {
  return createNode("maxPool", [large], window);
}

export function upsample(small: Node, window: Window): Node {
  return createNode("upsample", [small], window);
}

export function square(x: Node): Node {
  return mul(x, x);
}

export function clip(x: Node, low: Operand, high: Operand): Node {
  return minimum(maximum(x, low), high);
}

/** Takes axes as `sum` does. */
export function mean(x: Node, axes?: readonly number[]): Node {
  const total = sum(x, axes);
  return mul(total, sizeOf(total.shape) / sizeOf(x.shape));
}

/** `[batch, ...]` → `[batch, features]` */
export function flatten(x: Node): Node {
  return reshape(x, [x.shape[0], sizeOf(x.shape.slice(1))]);
}

/** `[batch, ...]` → `[batch]` */
export function sumRows(x: Node): Node {
  return reshape(sum(flatten(x), [1]), [x.shape[0]]);
}

/** Summed over each row and averaged over the batch: how every loss is scaled. */
export function meanRowSum(x: Node): Node {
  return mean(sumRows(x));
}

export function addAll(terms: readonly Node[]): Node {
  return terms.reduce((total, term) => add(total, term));
}

/** `a` where the mask is 1 and `b` where it is 0. */
export function select(mask: Node, a: Operand, b: Operand): Node {
  return add(mul(mask, a), mul(sub(1, mask), b));
}

/** Over the last axis. */
export function logSoftmax(x: Node): Node {
  const shifted = sub(x, stopGradient(max(x, [-1])));
  return sub(shifted, log(sum(exp(shifted), [-1])));
}

/** 1 at the largest entries of the last axis, else 0.  */
export function largest(x: Node): Node {
  return equal(x, max(x, [-1]));
}

/** Indices `[n]` → floats `[n, size]` */
export function oneHot(indices: Node, size: number): Node {
  return equal(reshape(cast(indices, "float32"), [-1, 1]), constant(range(size)));
}
