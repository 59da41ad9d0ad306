import type { Engine } from "../../../runtime/engine.ts";
import type { Graph } from "../../3-graph/ir.ts";
import { optimise } from "../../3-graph/passes/optimise.ts";
import { toOnnxGraph, writeOnnx } from "../../7-export/onnx/writer.ts";
import type { Backend } from "../backend.ts";
import { lowerConvolutions } from "./lower-convolutions.ts";
import { lowerSoftplus } from "./lower-softplus.ts";
import { withOptionalLastOutput } from "./optional-output.ts";
import { MEASURED, scanBody, scanTrainer } from "./scan.ts";

function prepare(graph: Graph): Graph {
  return optimise(lowerSoftplus(lowerConvolutions(optimise(graph))));
}

/** On a CPU. */
export function onnxBackend(engine: Engine): Backend {
  return {
    name: "onnx",
    device: engine.device,
    compile: (graph) => engine.open(writeOnnx("graph", prepare(graph))),
    trainer(step, variables) {
      const { outputs, inputs } = scanBody(step, prepare);
      const body = withOptionalLastOutput(toOnnxGraph("step", outputs, inputs), MEASURED);
      // A step measures a few percent quicker without a planned memory pattern.
      return scanTrainer(engine, step, body, variables, { enableMemPattern: false });
    },
  };
}
