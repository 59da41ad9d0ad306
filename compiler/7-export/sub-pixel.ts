// A transposed convolution as a plain one with a group of channels for each place in a tile of its output,
// and a gather that puts the groups in their places. onnxruntime has blocked CPU kernels only for plain convolutions.
import { range, type Shape, sameShape, sizeOf, type Tensor } from "../../schemas/tensor.ts";
import type { Graph, Node, Window } from "../3-graph/ir.ts";
import * as ops from "../3-graph/ops.ts";
import { rewrite } from "../3-graph/passes/rewrite.ts";
import { stridesOf } from "../3-graph/strides.ts";
import { coordinatesOf } from "../3-graph/windows.ts";

/** Those kernels work out this many channels at once. */
const BLOCK = 16;

/** Along one axis, large position q lies at place r of tile j, where q + shift = j · size + r. */
interface Tiling {
  size: number[];
  shift: number[];
}

/** A value before its gather: `tiles` is `[batch, ...tiles, places · channels]`. */
interface Tiled {
  tiles: Node;
  /** For each run of large positions that lie side by side in a tile, which run of `tiles` it is. */
  sources: Int32Array;
}

function flatIndex(coordinates: number[], grid: Shape): number {
  return stridesOf(grid).reduce((total, stride, axis) => total + stride * coordinates[axis], 0);
}

/**
 * Tiles of one stride, shifted to read the fewest small positions. Where those would leave half of a block empty, they
 * are larger, and not shifted along the last axis, so that the gather copies runs instead of single values.
 */
function chooseTiling({ stride, before }: Window, outputs: number): Tiling {
  const shift = before.map((cells, axis) => cells % stride[axis]);
  const fitting = Math.floor(BLOCK / (sizeOf(stride) * outputs));
  if (fitting < 2 || sizeOf(stride) === 1) return { size: [...stride], shift };
  const across = Math.ceil(fitting ** (1 / stride.length));
  const size = stride.map(
    (cells, axis) => cells * (axis === stride.length - 1 ? across : Math.floor(fitting / across)),
  );
  return { size, shift: shift.with(-1, 0) };
}

/** Place r takes filter[r − shift + before − d · stride] of the small position that lies d past its tile's own. */
function tileWindow({ large, small, kernel, stride, before }: Window, { size, shift }: Tiling): Window {
  const reach = (cell: number, axis: number): number => (cell - shift[axis] + before[axis]) / stride[axis];
  const behind = kernel.map((cells, axis) => Math.abs(Math.ceil(reach(1 - cells, axis))));
  return {
    large: small,
    small: large.map((extent, axis) => Math.ceil((extent + shift[axis]) / size[axis])),
    kernel: size.map((cells, axis) => behind[axis] + 1 + Math.floor(reach(cells - 1, axis))),
    stride: size.map((cells, axis) => cells / stride[axis]),
    before: behind,
  };
}

/** `[...kernel, outputs, inputs]` → `[...taps, inputs, places · outputs]` */
function tileFilter({ data, shape }: Tensor, window: Window, { size, shift }: Tiling, over: Window): Tensor {
  const [outputs, inputs] = shape.slice(-2);
  const width = sizeOf(size) * outputs;
  const filter = new Float32Array(sizeOf(over.kernel) * inputs * width);
  for (const tap of range(sizeOf(over.kernel))) {
    const past = coordinatesOf(tap, over.kernel).map((at, axis) => at - over.before[axis]);
    for (const place of range(sizeOf(size))) {
      const cell = coordinatesOf(place, size).map(
        (r, axis) => r - shift[axis] + window.before[axis] - past[axis] * window.stride[axis],
      );
      if (cell.some((k, axis) => k < 0 || k >= window.kernel[axis])) continue;
      const [from, to] = [
        flatIndex(cell, window.kernel) * outputs * inputs,
        tap * inputs * width + place * outputs,
      ];
      for (let output = 0; output < outputs; output++)
        for (let input = 0; input < inputs; input++)
          filter[to + input * width + output] = data[from + output * inputs + input];
    }
  }
  return { data: filter, shape: [...over.kernel, inputs, width] };
}

function tiled(small: Node, filter: Tensor, window: Window): Tiled {
  const tiling = chooseTiling(window, filter.shape[filter.shape.length - 2]);
  const [{ size, shift }, over, last] = [tiling, tileWindow(window, tiling), window.large.length - 1];
  const divides = (run: number): boolean =>
    [size, shift, window.large].every((each) => each[last] % run === 0);
  const run = range(size[last] + 1).findLast(divides) as number;
  const sources = new Int32Array(sizeOf(window.large) / run).map((_, index) => {
    const at = coordinatesOf(index * run, window.large).map((q, axis) => q + shift[axis]);
    const tile = at.map((u, axis) => Math.floor(u / size[axis]));
    const place = at.map((u, axis) => u % size[axis]);
    return (flatIndex(tile, over.small) * sizeOf(size) + flatIndex(place, size)) / run;
  });
  return { tiles: ops.conv(small, ops.constant(tileFilter(filter, window, tiling, over)), over), sources };
}

/** A bias and a ReLU move before the gather, where an engine fuses them into the convolution. */
export function subPixelConvolutions(graph: Graph): Graph {
  const gathered = new Map<Node, Tiled>();
  const gather = ({ shape }: Node, { tiles, sources }: Tiled): Node => {
    if (sameShape(tiles.shape, shape)) return tiles;
    const width = sizeOf(shape.slice(1)) / sources.length;
    const list = ops.reshape(tiles, [shape[0], sizeOf(tiles.shape.slice(1)) / width, width]);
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
