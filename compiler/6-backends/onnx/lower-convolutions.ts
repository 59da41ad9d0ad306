// On a CPU, gathering channels-last patches for one matrix product is about twice as fast as onnxruntime's
// convolutions, whose filters change at every step of training. Gathers copy a position's channels at a time,
// so with few channels the native ops stay.
import { range, type Shape, sizeOf } from "../../../schemas/tensor.ts";
import type { Graph, Node, Window } from "../../3-graph/ir.ts";
import * as ops from "../../3-graph/ops.ts";
import { rewrite } from "../../3-graph/passes/rewrite.ts";
import { patchPositions } from "../../3-graph/windows.ts";

const FEWEST_CHANNELS = 8;

/** `[batch, ..., channels]` → `[batch, positions.length, channels]`; the position −1 reads zeros. */
function gatherPositions(map: Node, channels: number, positions: Int32Array): Node {
  const list = ops.reshape(map, [map.shape[0], sizeOf(map.shape.slice(1)) / channels, channels]);
  if (!positions.includes(-1)) return ops.gather(list, positions, 1);
  return ops.gather(
    ops.pad(list, 1, 1, 0),
    positions.map((position) => position + 1),
    1,
  );
}

function channelsOf({ shape }: Node): number {
  return shape[shape.length - 1];
}

function asMatrix(node: Node): Node {
  return ops.reshape(node, [-1, channelsOf(node)]);
}

/** `[batch · small positions, kernel cells · channels]` */
function patches(large: Node, window: Window): Node {
  const channels = channelsOf(large);
  const cells = sizeOf(window.kernel);
  if (cells === 1 && sizeOf(window.stride) === 1) return asMatrix(large);
  return ops.reshape(gatherPositions(large, channels, patchPositions(window)), [-1, cells * channels]);
}

/** The transpose of `patches`: each large position sums the patch cells that read it, one gather for each overlap. */
function overlapped(columns: Node, window: Window, shape: Shape): Node {
  const readers: number[][] = range(sizeOf(window.large)).map(() => []);
  for (const [tap, position] of patchPositions(window).entries()) readers[position]?.push(tap);
  const depth = readers.reduce((most, taps) => Math.max(most, taps.length), 0);
  const taps = ops.reshape(columns, [shape[0], sizeOf(window.small), channelsOf(columns)]);
  const layers = range(depth).map((layer) =>
    gatherPositions(
      taps,
      shape[shape.length - 1],
      Int32Array.from(readers, (each) => each[layer] ?? -1),
    ),
  );
  return ops.reshape(ops.addAll(layers), shape);
}

function lowered(node: Node, fewest: number): Node {
  const [first, second] = node.inputs;
  if (node.op === "conv" && channelsOf(first) >= fewest) {
    return ops.reshape(ops.matmul(patches(first, node.attrs), asMatrix(second)), node.shape);
  }
  if (node.op === "convFilter" && channelsOf(first) >= fewest) {
    return ops.reshape(
      ops.matmul(patches(first, node.attrs), asMatrix(second), { transposeA: true }),
      node.shape,
    );
  }
  if (node.op === "convTranspose" && channelsOf(node) >= fewest) {
    return overlapped(
      ops.matmul(asMatrix(first), asMatrix(second), { transposeB: true }),
      node.attrs,
      node.shape,
    );
  }
  return node;
}

export function lowerConvolutions(graph: Graph, fewestChannels = (_: Node) => FEWEST_CHANNELS): Graph {
  return rewrite(graph, (node) => lowered(node, fewestChannels(node)));
}
