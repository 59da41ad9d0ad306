// Everything that a model file may import.
export type { Node } from "../3-graph/ir.ts";
export * as ops from "../3-graph/ops.ts";
export * from "./codec.ts";
export * from "./latents.ts";
export * from "./layers.ts";
export * from "./model.ts";
export * from "./regularisers.ts";
export * from "./table-presets.ts";
