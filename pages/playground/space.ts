// How the sliders and the map move through a model's latents. A latent here is one row's values.
import type { Latents, Manifest } from "aec-onnx/runtime";
import type { FloatTensors } from "../../schemas/safetensors.ts";
import { range, sizeOf } from "../../schemas/tensor.ts";

export type Latent = Latents["data"];
/** Across and down the map, each in 0..1. */
export type Place = [x: number, y: number];

export interface Control {
  name: string;
  limits: { min: string; max: string; step: string };
  read(z: Latent): number;
  write(z: Latent, value: number): Latent;
}

export interface Space {
  sliderHint: string;
  mapHint: string;
  controls: Control[];
  atPlace(z: Latent, place: Place): Latent;
  /** Where `z` lies on the map, if every latent has a place. */
  placeOf?(z: Latent): Place;
  /** The nearest latent that the encoder could give. */
  clamp(z: Latent): Latent;
}

const MOST_SLIDERS = 12;
/** In standard deviations. */
const REACH = 3;

/** The mixture prior's `basis` holds the latents' principal directions, each one standard deviation long. */
export function continuousSpace({ latent }: Manifest, { basis, centre }: FloatTensors): Space {
  const [rank, width] = basis.shape;
  const controls = range(Math.min(rank, MOST_SLIDERS)).map((axis): Control => {
    const direction = basis.data.subarray(axis * width, (axis + 1) * width);
    const squaredLength = direction.reduce((sum, value) => sum + value ** 2, 0) || 1;
    const read = (z: Latent): number =>
      direction.reduce((sum, value, unit) => sum + value * (z[unit] - centre.data[unit]), 0) / squaredLength;
    return {
      name: `Direction ${axis + 1}`,
      limits: { min: `${-REACH}`, max: `${REACH}`, step: "0.1" },
      read,
      write(z, value) {
        const shift = value - read(z);
        return z.map((old, unit) => old + shift * direction[unit]);
      },
    };
  });
  const [across, up] = controls as [Control, Control?];
  const { min = -Infinity, max = Infinity } = latent.kind === "plain" ? latent : {};
  return {
    sliderHint: "The directions in which the data varies most, in standard deviations.",
    mapHint: "The first two directions, through the current picture. Drag, or use the arrow keys.",
    controls,
    atPlace(z, [x, y]) {
      const moved = across.write(z, REACH * (2 * x - 1));
      return up?.write(moved, REACH * (1 - 2 * y)) ?? moved;
    },
    placeOf: (z) => [(1 + across.read(z) / REACH) / 2, (1 - (up?.read(z) ?? 0) / REACH) / 2],
    clamp: (z) => z.map((value) => Math.min(max, Math.max(min, value))),
  };
}

/** Codes have no directions: a slider picks one position's code, and the map is a patchwork of four samples. */
export function codeSpace({ shape }: Manifest["latent"], size: number, corners: Latent[]): Space {
  const [stages, width = 1] = shape.toReversed();
  const positions = sizeOf(shape) / stages;
  const count = Math.min(positions, MOST_SLIDERS);
  const controls = range(count).map((slider): Control => {
    const position = Math.floor(((slider + 0.5) * positions) / count);
    return {
      name: `Position ${position + 1}`,
      limits: { min: "0", max: `${size - 1}`, step: "1" },
      read: (z) => z[position * stages],
      write: (z, code) => z.with(position * stages, code),
    };
  });
  return {
    sliderHint: "Each picks the code at one position.",
    mapHint: "Codes taken from a sample in each corner. Drag, or use the arrow keys.",
    controls,
    atPlace: (z, [x, y]) =>
      z.map((_, index) => {
        const position = Math.floor(index / stages);
        const isRight = ((position % width) + 0.5) / width < x;
        const isLow = (Math.floor(position / width) + 0.5) / (positions / width) < y;
        return corners[2 * Number(isLow) + Number(isRight)][index];
      }),
    clamp: (z) => z,
  };
}
