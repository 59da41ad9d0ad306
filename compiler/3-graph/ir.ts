import type { DType, Shape, Tensor } from "../../schemas/tensor.ts";

/** In a shape, −k stands for k × the batch size, so sizes multiply out as they do for known extents. */
export const BATCH = -1;

/**
 * How `kernel`-sized patches of a `large` grid map to the positions of a `small` one, for each spatial axis:
 * position p reads large[p·stride − before + k]. Whatever lies outside the large grid is padding.
 */
export interface Window {
  large: Shape;
  small: Shape;
  kernel: Shape;
  stride: Shape;
  before: Shape;
}

export const unaryOps = [
  "neg",
  "abs",
  "exp",
  "log",
  "sqrt",
  "relu",
  "sigmoid",
  "softplus",
  "tanh",
  "erf",
  "sign",
  "isNaN",
  "nanToZero",
  "stopGradient",
] as const;

/** They broadcast as NumPy does. Comparisons give 0 or 1 as floats. */
export const binaryOps = ["add", "sub", "mul", "div", "maximum", "minimum", "greater", "equal"] as const;

export type ElementwiseOp = (typeof unaryOps)[number] | (typeof binaryOps)[number];

export const elementwiseOps: readonly Op[] = [...unaryOps, ...binaryOps];

/** The op set, with each op's attributes. Feature maps are `[batch, ...positions, channels]`. */
export interface Attributes extends Record<ElementwiseOp, object> {
  input: { name: string; shape: Shape; dtype: DType };
  constant: Tensor;
  cast: { dtype: DType };
  /** Keeps the summed axes, with extent 1; so does `max`. */
  sum: { axes: readonly number[] };
  max: { axes: readonly number[] };
  /** Over the last axis, which it drops; int32. */
  argMax: object;
  /** 1 at the k largest entries of the last axis, 0 elsewhere. */
  topMask: { k: number };
  /** One extent may be negative; it is worked out from the others. */
  reshape: { shape: Shape };
  transpose: { order: readonly number[] };
  /** To a shape of the same rank. */
  broadcast: { shape: Shape };
  slice: { axis: number; start: number; end: number };
  pad: { axis: number; before: number; after: number };
  concat: { axis: number };
  /** (values, indices): the indices are an int32 vector. */
  gather: { axis: number };
  /** (updates, indices): the transpose of `gather`. */
  scatterAdd: { axis: number; size: number };
  matmul: { transposeA: boolean; transposeB: boolean };
  /** (large [batch, ...large, C], filter [...kernel, C, O]) → small [batch, ...small, O] */
  conv: Window;
  /** (small, filter) → large */
  convTranspose: Window;
  /** (large, small) → filter. The three convolutions are each other's derivatives. */
  convFilter: Window;
  /** Pooling windows tile the large grid. Padding counts as zero in a mean, and not at all in a maximum. */
  meanPool: Window;
  maxPool: Window;
  /** Copies each position of the small grid over its tile. */
  upsample: Window;
}

export type Op = keyof Attributes;

/** A value in a graph, and how it is computed. Nodes never change; a pass builds new ones. */
export type Node<K extends Op = Op> = {
  [P in K]: {
    readonly op: P;
    readonly inputs: readonly Node[];
    readonly attrs: Attributes[P];
    readonly shape: Shape;
    readonly dtype: DType;
  };
}[K];

/** A graph is its named outputs. Its inputs are the `input` nodes that they reach. */
export type Graph = Readonly<Record<string, Node>>;

/** One entry for each op, so that a missing one fails to compile. */
export type OpTable<Arguments extends unknown[], Result> = {
  [K in Op]: (node: Node<K>, ...rest: Arguments) => Result;
};

export function dispatch<K extends Op, Arguments extends unknown[], Result>(
  table: OpTable<Arguments, Result>,
  node: Node<K>,
  ...rest: Arguments
): Result {
  return table[node.op](node, ...rest);
}

/** The same table entry for each of `ops`. */
export function forEachOp<K extends Op, Entry>(ops: readonly K[], entry: Entry): Record<K, Entry> {
  return Object.fromEntries(ops.map((op) => [op, entry])) as Record<K, Entry>;
}

/** Every node that `roots` reach, each after its inputs. */
export function sorted(roots: Iterable<Node>): Node[] {
  const done = new Set<Node>();
  const pending = [...roots].reverse();
  for (let node = pending.at(-1); node; node = pending.at(-1)) {
    const waiting = node.inputs.find((input) => !done.has(input));
    if (waiting) pending.push(waiting);
    else done.add(pending.pop() as Node);
  }
  return [...done];
}

export function inputsOf(graph: Graph): Array<Node<"input">> {
  const inputs = sorted(Object.values(graph)).filter((node) => node.op === "input");
  return [...new Map(inputs.map((node) => [node.attrs.name, node])).values()];
}

/** How many nodes and outputs read each node. */
export function countUses(graph: Graph): Map<Node, number> {
  const outputs = Object.values(graph);
  const uses = new Map<Node, number>();
  for (const node of [...outputs, ...sorted(outputs).flatMap((user) => user.inputs)]) {
    uses.set(node, (uses.get(node) ?? 0) + 1);
  }
  return uses;
}

/** The padding that a window needs past the end of each axis; negative where it leaves positions unread. */
export function paddingAfter({ large, small, kernel, stride, before }: Window): number[] {
  return large.map((extent, axis) => (small[axis] - 1) * stride[axis] + kernel[axis] - extent - before[axis]);
}
