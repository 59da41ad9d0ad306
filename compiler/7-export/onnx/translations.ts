// Each IR op as standard ONNX ops of opset 18.
import { elementTypes } from "../../../schemas/onnx.ts";
import { range, type Shape, sizeOf } from "../../../schemas/tensor.ts";
import { type Node, type OpTable, paddingAfter, type Window } from "../../3-graph/ir.ts";
import * as ops from "../../3-graph/ops.ts";
import type { Attribute } from "./builder.ts";
import type { OnnxWriter } from "./writer.ts";

/** The IR keeps channels last; ONNX's convolutions want them first, right after the batch. */
export type Layout = "last" | "first";

/** An ONNX value that holds a node, and the layout that it is in. */
type Written = [name: string, layout: Layout];
type Translation = (node: Node, writer: OnnxWriter) => Written;
type Product = Node<"matmul" | "conv" | "convTranspose">;

/** For each axis of a channels-first value, the IR's axis that it holds. */
export function channelsFirstOrder(rank: number): number[] {
  return [0, rank - 1, ...range(rank).slice(1, -1)];
}

/** The product in `product + bias`, when one ONNX op can do both. */
export function fusedProduct(
  { op, inputs: [product, bias], shape }: Node,
  writer: OnnxWriter,
): Product | undefined {
  if (op !== "add" || !writer.isReadOnce(product) || sizeOf(product.shape) !== sizeOf(shape))
    return undefined;
  if (product.op === "matmul") return shape.length === 2 ? product : undefined;
  const isPerChannel = bias.shape.length === 1 && bias.shape[0] === shape.at(-1);
  return (product.op === "conv" || product.op === "convTranspose") && isPerChannel ? product : undefined;
}

function elementwise(opType: string): Translation {
  return ({ inputs, shape }, writer) => {
    const layout = writer.layoutFor(inputs, shape.length);
    const operands = inputs.map((input) => writer.value(input, layout, shape.length));
    return [writer.node(opType, operands), layout];
  };
}

function comparison(opType: string): Translation {
  return (node, writer) => {
    const [truth, layout] = elementwise(opType)(node, writer);
    return [writer.node("Cast", [truth], { to: elementTypes.float32 }), layout];
  };
}

/** For ops that name axes: `write` gets the operands in their present layout, and a map to its axes. */
function alongAxes(
  { inputs, shape }: Node,
  writer: OnnxWriter,
  write: (operands: string[], place: (axis: number) => number) => string,
): Written {
  const layout = writer.layoutFor(inputs, shape.length);
  const operands = inputs.map((input) => writer.value(input, layout));
  const order = layout === "first" ? channelsFirstOrder(shape.length) : range(shape.length);
  return [write(operands, (axis) => order.indexOf(axis)), layout];
}

function reduction(opType: string): (node: Node<"sum" | "max">, writer: OnnxWriter) => Written {
  return (node, writer) =>
    alongAxes(node, writer, ([x], place) =>
      writer.node(opType, [x, writer.integers(node.attrs.axes.map(place))]),
    );
}

function windowAttributes(window: Window): Record<string, Attribute> {
  const after = paddingAfter(window).map((cells) => Math.max(cells, 0));
  return { kernel_shape: window.kernel, strides: window.stride, pads: [...window.before, ...after] };
}

/** Keeps the first `extents` positions of a channels-first value whose grid is `written`. */
function cropped(name: string, written: Shape, extents: Shape, writer: OnnxWriter): string {
  if (sizeOf(written) === sizeOf(extents)) return name;
  const bounds = [extents.map(() => 0), extents, extents.map((_, axis) => axis + 2)];
  return writer.node("Slice", [name, ...bounds.map((values) => writer.integers(values))]);
}

function product(node: Product, writer: OnnxWriter, bias?: Node): Written {
  const [x, weights] = node.inputs;
  // onnxruntime-web's WebGPU aborts on a Gemm whose addend has no axis.
  const addend = bias ? [writer.value(bias, "last", Math.max(1, bias.shape.length))] : [];
  if (node.op === "matmul") {
    const attrs = { transA: Number(node.attrs.transposeA), transB: Number(node.attrs.transposeB) };
    return [writer.node("Gemm", [writer.value(x), writer.value(weights), ...addend], attrs), "last"];
  }
  // [...kernel, C, O] → [O, C, ...kernel], which is what both ONNX ops take.
  const rank = weights.shape.length;
  const operands = [
    writer.value(x, "first"),
    writer.permuted(weights, [rank - 1, rank - 2, ...range(rank - 2)]),
  ];
  const attrs = windowAttributes(node.attrs);
  if (node.op === "convTranspose")
    attrs.output_padding = paddingAfter(node.attrs).map((cells) => Math.max(-cells, 0));
  return [
    writer.node(node.op === "conv" ? "Conv" : "ConvTranspose", [...operands, ...addend], attrs),
    "first",
  ];
}

/** A convolution with batch and channels exchanged, in which `small` is the filter and the stride a dilation. */
function convFilter(
  { inputs: [large, small], attrs, shape }: Node<"convFilter">,
  writer: OnnxWriter,
): Written {
  const axes = range(shape.length);
  const operands = [large, small].map((map) => writer.permuted(map, [axes.length - 1, ...axes.slice(0, -1)]));
  const { pads } = windowAttributes(attrs);
  const sums = writer.node("Conv", operands, { kernel_shape: attrs.small, dilations: attrs.stride, pads });
  const written = paddingAfter(attrs).map((cells, axis) => attrs.kernel[axis] + Math.max(-cells, 0));
  const filter = cropped(sums, written, attrs.kernel, writer);
  return [writer.transposed(filter, [...shape.slice(-2), ...attrs.kernel], [...axes.slice(2), 0, 1]), "last"];
}

function pooling(
  opType: string,
  extra = {},
): (node: Node<"meanPool" | "maxPool">, writer: OnnxWriter) => Written {
  return ({ inputs: [x], attrs }, writer) => [
    writer.node(opType, [writer.value(x, "first")], { ...windowAttributes(attrs), ...extra }),
    "first",
  ];
}

export const translations: OpTable<[OnnxWriter], Written> = {
  input: ({ attrs }) => [attrs.name, "last"],
  constant: ({ attrs, dtype }, writer) => [writer.initializer(attrs.data, attrs.shape, dtype), "last"],
  neg: elementwise("Neg"),
  abs: elementwise("Abs"),
  exp: elementwise("Exp"),
  log: elementwise("Log"),
  sqrt: elementwise("Sqrt"),
  relu: elementwise("Relu"),
  sigmoid: elementwise("Sigmoid"),
  softplus: elementwise("Softplus"),
  tanh: elementwise("Tanh"),
  erf: elementwise("Erf"),
  sign: elementwise("Sign"),
  isNaN: comparison("IsNaN"),
  nanToZero: (node, writer) =>
    alongAxes(node, writer, ([x]) =>
      writer.node("Where", [writer.node("IsNaN", [x]), writer.value(ops.constant(0)), x]),
    ),
  stopGradient: elementwise("Identity"),
  add: (node, writer) => {
    const fused = fusedProduct(node, writer);
    return fused ? product(fused, writer, node.inputs[1]) : elementwise("Add")(node, writer);
  },
  sub: elementwise("Sub"),
  mul: elementwise("Mul"),
  div: elementwise("Div"),
  maximum: elementwise("Max"),
  minimum: elementwise("Min"),
  greater: comparison("Greater"),
  equal: comparison("Equal"),
  cast: (node, writer) =>
    alongAxes(node, writer, (x) => writer.node("Cast", x, { to: elementTypes[node.dtype] })),
  sum: reduction("ReduceSum"),
  max: reduction("ReduceMax"),
  argMax: ({ inputs: [x] }, writer) => {
    const indices = writer.node("ArgMax", [writer.value(x)], { axis: x.shape.length - 1, keepdims: 0 });
    return [writer.node("Cast", [indices], { to: elementTypes.int32 }), "last"];
  },
  topMask: ({ inputs: [x], attrs: { k } }, writer) => {
    const indices = writer.node("TopK", [writer.value(x), writer.integers([k])], { sorted: 0 }, 2);
    const zeros = ops.mul(x, 0);
    const ones = ops.add(ops.slice(zeros, -1, 0, k), 1);
    const operands = [writer.value(zeros), indices, writer.value(ones)];
    return [writer.node("ScatterElements", operands, { axis: -1 }), "last"];
  },
  reshape: ({ inputs: [x], shape }, writer) => [writer.reshaped(writer.value(x), shape), "last"],
  transpose: ({ inputs: [x], attrs: { order } }, writer) => {
    const isFirst =
      order.length > 2 && channelsFirstOrder(order.length).every((axis, at) => order[axis] === at);
    return isFirst
      ? [writer.value(x), "first"]
      : [writer.transposed(writer.value(x), x.shape, order), "last"];
  },
  broadcast: ({ inputs: [x], shape }, writer) => {
    const stretch = writer.integers(shape.map((extent) => Math.max(extent, 1)));
    return [writer.node("Expand", [writer.value(x), stretch]), "last"];
  },
  slice: (node, writer) =>
    alongAxes(node, writer, ([x], place) => {
      const { axis, start, end } = node.attrs;
      return writer.node("Slice", [x, ...[start, end, place(axis)].map((value) => writer.integers([value]))]);
    }),
  pad: (node, writer) =>
    alongAxes(node, writer, ([x], place) => {
      const { axis, before, after } = node.attrs;
      const side = (cells: number): number[] => node.shape.map((_, at) => (at === place(axis) ? cells : 0));
      return writer.node("Pad", [x, writer.integers([...side(before), ...side(after)])]);
    }),
  concat: (node, writer) =>
    alongAxes(node, writer, (parts, place) => writer.node("Concat", parts, { axis: place(node.attrs.axis) })),
  gather: ({ inputs: [values, indices], attrs: { axis } }, writer) => [
    writer.node("Gather", [writer.value(values), writer.value(indices)], { axis }),
    "last",
  ],
  scatterAdd: ({ inputs: [updates, indices], attrs: { axis }, shape }, writer) => {
    const column = shape.map((_, at) => (at === axis ? -1 : 1));
    const targets = ops.broadcast(ops.reshape(indices, column), updates.shape);
    const operands = [ops.broadcast(ops.constant(0), shape), targets, updates].map((node) =>
      writer.value(node),
    );
    return [writer.node("ScatterElements", operands, { axis, reduction: "add" }), "last"];
  },
  matmul: product,
  conv: product,
  convTranspose: product,
  convFilter,
  meanPool: pooling("AveragePool", { count_include_pad: 1 }),
  maxPool: pooling("MaxPool"),
  upsample: ({ inputs: [x], attrs: { large, small, stride } }, writer) => {
    const scales = writer.value(ops.constant([1, 1, ...stride]));
    const nearest = { mode: "nearest", coordinate_transformation_mode: "asymmetric", nearest_mode: "floor" };
    const tiled = writer.node("Resize", [writer.value(x, "first"), "", scales], nearest);
    const written = small.map((extent, axis) => extent * stride[axis]);
    return [cropped(tiled, written, large, writer), "first"];
  },
};
