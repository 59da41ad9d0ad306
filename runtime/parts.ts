// Long inputs run in parts, which bounds an engine's working memory and keeps a CPU's work in its caches.
import type { Manifest } from "../schemas/manifest.ts";
import { emptyLike, mapValues, sizeOf, sliceRows, type TensorData, type Tensors } from "../schemas/tensor.ts";
import type { Device } from "./engine.ts";

const VALUES_PER_PART = 2 ** 18;

/** On a CPU the largest feature map counts, as well as the input. A wide dense layer does not: its weights outweigh it. */
export function rowsPerPart({ input, about }: Manifest): Record<Device, number> {
  const fitting = (width: number): number => Math.ceil(VALUES_PER_PART / Math.max(64, width)) || 1;
  const maps = about.layers.map(({ output }) => (output.length > 1 ? sizeOf(output) : 0));
  const width = sizeOf(input.shape);
  const [onCpu, onGpu] = [fitting(maps.reduce((most, size) => Math.max(most, size), width)), fitting(width)];
  return { cpu: onCpu, wasm: onCpu, webgpu: onGpu, cuda: onGpu };
}

/** In equal parts of at least `least` rows. Each part's outputs go to `free` once they are copied. */
export async function runInParts(
  inputs: Tensors,
  least: number,
  run: (part: Tensors) => Promise<Tensors>,
  free?: (spent: TensorData) => void,
): Promise<Tensors> {
  const rows = Object.values(inputs)[0].shape[0];
  const step = Math.ceil(rows / Math.floor(rows / least));
  const outputs: Tensors = {};
  for (let start = 0; start < rows; start += step) {
    const results = await run(mapValues(inputs, (tensor) => sliceRows(tensor, start, start + step)));
    for (const [name, { data, shape }] of Object.entries(results)) {
      const width = sizeOf(shape.slice(1));
      outputs[name] ??= { data: emptyLike(data, rows * width), shape: shape.with(0, rows) };
      outputs[name].data.set(data, start * width);
      free?.(data);
    }
  }
  return outputs;
}
