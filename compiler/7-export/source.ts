// What a bundle keeps so that it can be exported again and measured: its graphs as IR, and their weights.
import type { Bundle } from "../../runtime/bundle.ts";
import type { Manifest } from "../../schemas/manifest.ts";
import { type FloatTensors, readSafetensors, writeSafetensors } from "../../schemas/safetensors.ts";
import { mapValues, type Tensors } from "../../schemas/tensor.ts";
import { type Graph, inputsOf } from "../3-graph/ir.ts";
import { restoreGraph, type StoredGraph, storeGraph } from "../3-graph/serialize.ts";
import type { ModelGraphs } from "../4-network/inference.ts";

export type Files = Record<string, Uint8Array>;

export interface ModelSource {
  graphs: ModelGraphs;
  weights: Tensors;
}

const GRAPHS_FILE = "graphs.json";
const WEIGHTS_FILE = "weights.safetensors";
export const SOURCE_FILES = [GRAPHS_FILE, WEIGHTS_FILE];

/** A decoder on its own, and a folder for the web, are exported without. */
export function hasSource({ files }: Manifest): boolean {
  return GRAPHS_FILE in files;
}

/** Keeps only the weights that the graphs read, which leaves out the state of training. */
export function sourceFiles({ graphs, weights }: ModelSource): Files {
  const present: Record<string, Graph> = Object.fromEntries(
    Object.entries(graphs).filter(([, graph]) => graph),
  );
  const read = new Set(
    Object.values(present).flatMap((graph) => inputsOf(graph).map(({ attrs }) => attrs.name)),
  );
  const kept = Object.fromEntries(Object.entries(weights).filter(([name]) => read.has(name)));
  return {
    [GRAPHS_FILE]: Buffer.from(JSON.stringify(mapValues(present, storeGraph))),
    [WEIGHTS_FILE]: writeSafetensors(kept as FloatTensors),
  };
}

export async function readSource(bundle: Bundle): Promise<ModelSource> {
  const stored: Record<string, StoredGraph> = JSON.parse(
    new TextDecoder().decode(await bundle.file(GRAPHS_FILE)),
  );
  return {
    graphs: mapValues(stored, restoreGraph) as unknown as ModelGraphs,
    weights: readSafetensors(await bundle.file(WEIGHTS_FILE)),
  };
}
