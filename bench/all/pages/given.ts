// What both pages are given.
import type { Tensor } from "../../../schemas/tensor.ts";
import type { Feature } from "../calls.ts";

export async function fetchFloats(path: string): Promise<Float32Array> {
  return new Float32Array(await (await fetch(path)).arrayBuffer());
}

const query = new URLSearchParams(location.search);
export const feature = query.get("feature") as Feature;
export const x: Tensor<Float32Array> = {
  data: await fetchFloats("rows.f32"),
  shape: String(query.get("shape")).split(",").map(Number),
};
