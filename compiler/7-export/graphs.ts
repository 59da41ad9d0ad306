import type { Tensors } from "../../schemas/tensor.ts";
import type { Graph } from "../3-graph/ir.ts";
import { foldAffine } from "../3-graph/passes/fold-affine.ts";
import { optimise } from "../3-graph/passes/optimise.ts";
import { bind } from "../3-graph/passes/rewrite.ts";
import { writeOnnx } from "./onnx/writer.ts";
import type { Files, ModelSource } from "./source.ts";

export const exportedGraphs = ["encoder", "decoder", "prior", "scorer"] as const;

function deployable(graph: Graph, weights: Tensors): Graph {
  return foldAffine(optimise(bind(graph, weights)));
}

/** encoder.onnx, decoder.onnx and, where the model has them, prior.onnx and scorer.onnx. */
export function onnxFiles({ graphs, weights }: ModelSource): Files {
  const files: Files = {};
  for (const name of exportedGraphs) {
    const graph = graphs[name];
    if (graph) files[`${name}.onnx`] = writeOnnx(name, deployable(graph, weights));
  }
  return files;
}
