// A transposed convolution of stride s as a plain one with a group of channels for each of the s × s places in a tile,
// and a gather that puts the groups in their places. onnxruntime has blocked CPU kernels only for plain convolutions.
import { range, sameShape, sizeOf, type Tensor } from "../../schemas/tensor.ts";
import type { Graph, Node, Window } from "../3-graph/ir.ts";
import * as ops from "../3-graph/ops.ts";
import { rewrite } from "../3-graph/passes/rewrite.ts";
import { stridesOf } from "../3-graph/strides.ts";
import { coordinatesOf } from "../3-graph/windows.ts";

/** A value before its gather: `tiles` is `[batch, ...tiles, places · channels]`. */
interface Tiled {
  tiles: Node;
  /** For each large position, its tile and place. */
  sources: Int32Array;
}

function flatIndex(coordinates: number[], grid: readonly number[]): number {
  return stridesOf(grid).reduce((total, stride, axis) => total + stride * coordinates[axis], 0);
}

/** Large position q lies at place r of tile j, where q + before = j·s + r. It sums small[j − t] · filter[r + t·s] over t. */
function tileWindow({ large, small, kernel, stride, before }: Window): Window {
  const taps = kernel.map((cells, axis) => Math.ceil(cells / stride[axis]));
  const first = before.map((cells, axis) => Math.floor(cells / stride[axis]));
  return {
    large: small,
    small: large.map((extent, axis) => Math.ceil((extent + before[axis]) / stride[axis]) - first[axis]),
    kernel: taps,
    stride: stride.map(() => 1),
    before: taps.map((count, axis) => count - 1 - first[axis]),
  };
}

/** `[...kernel, outputs, inputs]` → `[...taps, inputs, places · outputs]` */
function tileFilter({ data, shape }: Tensor, { kernel, stride }: Window, { kernel: taps }: Window): Tensor {
  const [outputs, inputs] = shape.slice(-2);
  const width = sizeOf(stride) * outputs;
  const filter = new Float32Array(sizeOf(taps) * inputs * width);
  for (const cell of range(sizeOf(kernel))) {
    const at = coordinatesOf(cell, kernel);
    const tap = at.map((k, axis) => taps[axis] - 1 - Math.floor(k / stride[axis]));
    const place = at.map((k, axis) => k % stride[axis]);
    const start = flatIndex(tap, taps) * inputs * width + flatIndex(place, stride) * outputs;
    for (let output = 0; output < outputs; output++)
      for (let input = 0; input < inputs; input++)
        filter[start + input * width + output] = data[(cell * outputs + output) * inputs + input];
  }
  return { data: filter, shape: [...taps, inputs, width] };
}

function tiled(small: Node, filter: Tensor, window: Window): Tiled {
  const { large, stride, before } = window;
  const over = tileWindow(window);
  const sources = new Int32Array(sizeOf(large)).map((_, position) => {
    const at = coordinatesOf(position, large).map((q, axis) => q + (before[axis] % stride[axis]));
    const tile = at.map((u, axis) => Math.floor(u / stride[axis]));
    const place = at.map((u, axis) => u % stride[axis]);
    return flatIndex(tile, over.small) * sizeOf(stride) + flatIndex(place, stride);
  });
  return { tiles: ops.conv(small, ops.constant(tileFilter(filter, window, over)), over), sources };
}

/** A bias and a ReLU move before the gather, where an engine fuses them into the convolution. */
export function subPixelConvolutions(graph: Graph): Graph {
  const gathered = new Map<Node, Tiled>();
  const gather = ({ shape }: Node, { tiles, sources }: Tiled): Node => {
    if (sameShape(tiles.shape, shape)) return tiles;
    const channels = shape[shape.length - 1];
    const list = ops.reshape(tiles, [shape[0], sizeOf(tiles.shape.slice(1)) / channels, channels]);
    const result = ops.reshape(ops.gather(list, sources, 1), shape);
    gathered.set(result, { tiles, sources });
    return result;
  };
  return rewrite(graph, (node) => {
    const [first, second] = node.inputs;
    if (node.op === "convTranspose" && second.op === "constant")
      return gather(node, tiled(first, second.attrs, node.attrs));
    const earlier = gathered.get(first);
    if (earlier && node.op === "relu") return gather(node, { ...earlier, tiles: ops.relu(earlier.tiles) });
    if (earlier && node.op === "add" && second.op === "constant" && second.shape.length === 1) {
      const [width] = earlier.tiles.shape.slice(-1);
      const bias = range(width).map((channel) => second.attrs.data[channel % second.shape[0]]);
      return gather(node, { ...earlier, tiles: ops.add(earlier.tiles, ops.constant(bias)) });
    }
    return node;
  });
}
