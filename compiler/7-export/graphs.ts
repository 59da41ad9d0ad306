import type { Tuning } from "../../schemas/manifest.ts";
import type { Tensors } from "../../schemas/tensor.ts";
import type { Graph } from "../3-graph/ir.ts";
import { batchLast } from "../3-graph/passes/batch-last.ts";
import { foldAffine } from "../3-graph/passes/fold-affine.ts";
import { foldCentring } from "../3-graph/passes/fold-centring.ts";
import { optimise } from "../3-graph/passes/optimise.ts";
import { bind } from "../3-graph/passes/rewrite.ts";
import { denseMapsChannelsFirst } from "./dense-maps.ts";
import { writeOnnx } from "./onnx/writer.ts";
import { smallMapsAsProducts } from "./small-maps.ts";
import type { Files, ModelSource } from "./source.ts";
import { subPixelConvolutions } from "./sub-pixel.ts";

export const exportedGraphs = ["encoder", "decoder", "prior", "scorer"] as const;

const tuned: Record<Tuning, (graph: Graph) => Graph> = {
  portable: denseMapsChannelsFirst,
  cpu: subPixelConvolutions,
  wasm: (graph) => smallMapsAsProducts(denseMapsChannelsFirst(graph)),
};

function deployable(graph: Graph, weights: Tensors, tuning: Tuning): Graph {
  return tuned[tuning](foldCentring(foldAffine(optimise(bind(graph, weights)))));
}

/** encoder.onnx, decoder.onnx and, where the model has them, prior.onnx and scorer.onnx. */
export function onnxFiles({ graphs, weights }: ModelSource, tuning: Tuning = "portable"): Files {
  const files: Files = {};
  for (const name of exportedGraphs) {
    const graph = graphs[name];
    if (!graph) continue;
    const folded = deployable(graph, weights, tuning);
    files[`${name}.onnx`] = writeOnnx(name, name === "scorer" ? optimise(batchLast(folded)) : folded);
  }
  return files;
}
