import type { Engine } from "../../../runtime/engine.ts";
import type { GraphProto } from "../../../schemas/onnx.ts";
import { mapValues, type Tensors } from "../../../schemas/tensor.ts";
import { type Graph, inputsOf, type Node } from "../../3-graph/ir.ts";
import * as ops from "../../3-graph/ops.ts";
import { optimise } from "../../3-graph/passes/optimise.ts";
import { OnnxBuilder, valueInfo } from "../../7-export/onnx/builder.ts";
import { encodeModel } from "../../7-export/onnx/protobuf.ts";
import { toOnnxGraph, writeOnnx } from "../../7-export/onnx/writer.ts";
import type { Backend, StepGraph, Trainer } from "../backend.ts";
import { lowerConvolutions } from "./lower-convolutions.ts";
import { lowerSoftplus } from "./lower-softplus.ts";
import { withOptionalLastOutput } from "./optional-output.ts";

/** 1 for a step whose loss is wanted. Gradients do not need its value, which can be a tenth of a step's work. */
const MEASURED = "measured";

function prepare(graph: Graph): Graph {
  return optimise(lowerSoftplus(lowerConvolutions(optimise(graph))));
}

/** A `Scan` whose body is the step: variables are carried, and feeds and losses have an axis of steps. */
function scanGraph({ next, loss }: StepGraph): GraphProto {
  const names = Object.keys(next);
  const step = prepare({ ...Object.fromEntries(names.map((name) => [`next:${name}`, next[name]])), loss });
  const variables = names.map((name) => ops.input(name, next[name].shape) as Node<"input">);
  const feeds = inputsOf(step).filter(({ attrs }) => !(attrs.name in next));
  const body = withOptionalLastOutput(toOnnxGraph("step", step, [...variables, ...feeds]), MEASURED);
  feeds.push(ops.input(MEASURED, []) as Node<"input">);

  const stacked = (node: Node): Pick<Node, "shape" | "dtype"> => ({ ...node, shape: [-1, ...node.shape] });
  const inputs = [
    ...variables.map((node) => valueInfo(`in:${node.attrs.name}`, node)),
    ...feeds.map((node) => valueInfo(`in:${node.attrs.name}`, stacked(node))),
  ];
  const outputs = [
    ...variables.map((node) => valueInfo(`out:${node.attrs.name}`, node)),
    valueInfo("losses", stacked(loss)),
  ];
  const builder = new OnnxBuilder();
  const [inputNames, outputNames] = [inputs, outputs].map((infos) => infos.map(({ name }) => name));
  builder.nodeWithOutputs("Scan", inputNames, outputNames, { body, num_scan_inputs: feeds.length });
  return builder.finish(
    "steps",
    inputs,
    outputs.map((info) => [info.name, info]),
  );
}

async function scanTrainer(engine: Engine, step: StepGraph, initial: Tensors): Promise<Trainer> {
  // A step measures a few percent quicker without a planned memory pattern.
  const session = await engine.open(encodeModel(scanGraph(step)), { enableMemPattern: false });
  let variables = initial;
  return {
    async run(feeds, steps, isMeasured = () => true) {
      const measured = {
        data: new Float32Array(steps).map((_, index) => Number(isMeasured(index))),
        shape: [steps],
      };
      const inputs = Object.entries({ ...variables, ...feeds, [MEASURED]: measured }).map(
        ([name, tensor]) => [`in:${name}`, tensor],
      );
      const outputs = await session.run(Object.fromEntries(inputs));
      variables = mapValues(step.next, (_, name) => outputs[`out:${name}`]);
      return outputs.losses.data.filter((_, index) => isMeasured(index)) as Float32Array;
    },
    read: async () => variables,
    dispose: () => session.dispose(),
  };
}

export function onnxBackend(engine: Engine): Backend {
  return {
    name: "onnx",
    device: engine.device,
    compile: (graph) => engine.open(writeOnnx("graph", prepare(graph))),
    trainer: (step, variables) => scanTrainer(engine, step, variables),
  };
}
