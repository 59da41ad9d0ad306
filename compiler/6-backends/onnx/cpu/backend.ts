import type { Engine } from "../../../../runtime/engine.ts";
import { sizeOf } from "../../../../schemas/tensor.ts";
import { type Graph, type Node, sorted } from "../../../3-graph/ir.ts";
import { gatherScales } from "../../../3-graph/passes/gather-scales.ts";
import { joinProducts } from "../../../3-graph/passes/join-products.ts";
import { optimise } from "../../../3-graph/passes/optimise.ts";
import { toOnnxGraph, writeOnnx } from "../../../7-export/onnx/writer.ts";
import type { Backend } from "../../backend.ts";
import { lowerConvolutions } from "../lower-convolutions.ts";
import { lowerSoftplus } from "../lower-softplus.ts";
import { MEASURED, scanBody, scanTrainer } from "../scan.ts";
import { blockedTranslations, blockSize, suitsBlocks } from "./blocked-convolutions.ts";
import { fuseForCpu } from "./fuse.ts";
import { lowerBiases } from "./lower-biases.ts";
import { lowerSums } from "./lower-sums.ts";
import { lowerTransposedProducts } from "./lower-transposed-products.ts";
import { withOptionalLastOutput } from "./optional-output.ts";
import { widenBroadcasts } from "./widen-broadcasts.ts";

/** A step of fewer multiplications than this loses more by handing work to other threads than it gains. */
const LEAST_SHARED_WORK = 6e6;

function prepare(graph: Graph, block?: number): Graph {
  const passes = [
    optimise,
    (each: Graph): Graph => lowerConvolutions(each, "cpu", (node) => !!block && suitsBlocks(node, block)),
    lowerSoftplus,
    optimise,
    gatherScales,
    joinProducts,
    lowerSums,
    lowerBiases,
    lowerTransposedProducts,
    widenBroadcasts,
    optimise,
  ];
  return passes.reduce((each, pass) => pass(each), graph);
}

function multiplications(graph: Graph): number {
  const forEachValue = (node: Node): number => {
    if (node.op === "matmul") return node.inputs[0].shape[node.attrs.transposeA ? 0 : 1];
    return node.op === "conv" ? sizeOf(node.inputs[1].shape.slice(0, -1)) : 1;
  };
  return sorted(Object.values(graph)).reduce(
    (total, node) => total + sizeOf(node.shape) * forEachValue(node),
    0,
  );
}

/** On a CPU. */
export function onnxBackend(engine: Engine): Backend {
  let probed: Promise<number | undefined> | undefined;
  return {
    name: "onnx",
    device: engine.device,
    compile: (graph) => engine.open(writeOnnx("graph", prepare(graph))),
    async trainer(step, variables) {
      probed ??= blockSize(engine);
      const block = await probed;
      const { outputs, inputs } = scanBody(step, (graph) => prepare(graph, block));
      const written = toOnnxGraph("step", outputs, inputs, block ? blockedTranslations(block) : undefined);
      const body = withOptionalLastOutput(fuseForCpu(written), MEASURED);
      const isSmall = multiplications(outputs) < LEAST_SHARED_WORK;
      return scanTrainer(engine, step, body, variables, isSmall ? { intraOpNumThreads: 1 } : {});
    },
  };
}
