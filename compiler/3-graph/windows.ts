import { type Shape, sizeOf } from "../../schemas/tensor.ts";
import type { Window } from "./ir.ts";

export type Padding = "same" | "valid";

/** "same" pads so that small = ⌈large / stride⌉, the odd cell going at the end; "valid" does not pad. */
export function convolutionWindow(large: Shape, kernel: Shape, stride: Shape, padding: Padding): Window {
  const small = large.map((extent, axis) =>
    Math.ceil((padding === "same" ? extent : extent - kernel[axis] + 1) / stride[axis]),
  );
  const overhang = large.map((extent, axis) => (small[axis] - 1) * stride[axis] + kernel[axis] - extent);
  return {
    large,
    small,
    kernel,
    stride,
    before: overhang.map((cells) => Math.max(0, Math.floor(cells / 2))),
  };
}

/** Tiles that cover the whole grid; the last along an axis may overhang it. */
export function poolingWindow(large: Shape, tile: Shape): Window {
  const small = large.map((extent, axis) => Math.ceil(extent / tile[axis]));
  return { large, small, kernel: tile, stride: tile, before: large.map(() => 0) };
}

export function coordinatesOf(index: number, grid: Shape): number[] {
  return grid.map((extent, axis) => Math.floor(index / sizeOf(grid.slice(axis + 1))) % extent);
}

/** For each small position and then each kernel cell, the flat large position that it reads; −1 in the padding. */
export function patchPositions({ large, small, kernel, stride, before }: Window): Int32Array {
  const cells = Array.from({ length: sizeOf(kernel) }, (_, cell) => coordinatesOf(cell, kernel));
  const positions = new Int32Array(sizeOf(small) * cells.length);
  for (let position = 0; position < sizeOf(small); position++) {
    const corner = coordinatesOf(position, small).map((at, axis) => at * stride[axis] - before[axis]);
    for (const [cell, offset] of cells.entries()) {
      let flat = 0;
      for (let axis = 0; axis < large.length && flat >= 0; axis++) {
        const at = corner[axis] + offset[axis];
        flat = at >= 0 && at < large[axis] ? flat * large[axis] + at : -1;
      }
      positions[position * cells.length + cell] = flat;
    }
  }
  return positions;
}
