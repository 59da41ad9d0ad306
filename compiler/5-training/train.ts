// The order of training: greedy stages, a codebook's start, the whole model, and then its priors.

import { Random } from "../../runtime/random.ts";
import { toFloats } from "../../runtime/rows.ts";
import type { FloatTensors } from "../../schemas/safetensors.ts";
import {
  dtypeOf,
  joinRows,
  mapValues,
  range,
  sizeOf,
  type Tensor,
  type Tensors,
} from "../../schemas/tensor.ts";
import { type Dataset, takeBatch } from "../2-data/dataset.ts";
import type { Split } from "../2-data/split.ts";
import type { Graph, Node } from "../3-graph/ir.ts";
import { bind } from "../3-graph/passes/rewrite.ts";
import type { Block } from "../4-network/block.ts";
import { type ModelGraphs, traceEncoder, traceModel } from "../4-network/inference.ts";
import { entriesName } from "../4-network/latents/codebook.ts";
import type { Network } from "../4-network/network.ts";
import { autoencoderObjective, type Objective, scaledInput } from "../4-network/objective.ts";
import { Scope } from "../4-network/scope.ts";
import { stageLayers, stageObjective } from "../4-network/stacking.ts";
import { isWeighted } from "../4-network/weighted.ts";
import { type Backend, withSession } from "../6-backends/backend.ts";
import { fitTask, type History, type Observer } from "./fit.ts";
import { fitCodePrior, PRIOR_TRAINING_CODES } from "./priors/code-prior.ts";
import { fitMixture } from "./priors/mixture.ts";
import { chooseRecipe, type Recipe } from "./recipe.ts";
import { kMeans } from "./statistics/k-means.ts";
import { initialValues, type Task } from "./step.ts";

export interface Job {
  network: Network;
  dataset: Dataset;
  split: Split;
  backend: Backend;
  observer: Observer;
}

export interface Trained {
  graphs: ModelGraphs;
  weights: Tensors;
  /** One for each thing that was trained, in order. */
  histories: History[];
  mixture?: FloatTensors;
  priorContext?: number;
}

const VECTORS_PER_ENTRY = 40;
const MIXTURE_ROWS = 6000;
const MIXTURE_VALUES = 2 ** 23;

function taskOf(
  { network, dataset }: Pick<Job, "network" | "dataset">,
  label: string,
  objective: (scope: Scope, x: Node) => Objective,
): Task {
  return {
    label,
    trace: (scope, batch) => objective(scope, scaledInput(network, scope, batch, dtypeOf(dataset.rows.data))),
    batch: (rows) => takeBatch(dataset, rows, network.spec.conditional),
  };
}

export function wholeModelTask(job: Pick<Job, "network" | "dataset">): Task {
  const { network } = job;
  return taskOf(job, "training", (scope, x) => autoencoderObjective(network, network.spec, scope, x));
}

export function stageTask(job: Pick<Job, "network" | "dataset">, index: number): Task {
  const { network } = job;
  return taskOf(job, `stage ${index + 1} of ${network.stages.length}`, (scope, x) =>
    stageObjective(network, index, scope, x),
  );
}

export function recipeFor(
  { network, split }: Pick<Job, "network" | "split">,
  blocks: Block[] = [...network.encoder, network.latent.head, ...network.decoder],
): Recipe {
  const fanIns = blocks.filter(isWeighted).map(({ map }) => map.fanIn);
  return chooseRecipe(network.spec.train, split.training.length, fanIns);
}

/** The inputs of an inference graph for these rows. */
export function inferenceInputs(
  { network, dataset }: Pick<Job, "network" | "dataset">,
  rows: Int32Array,
): Tensors {
  const batch = takeBatch(dataset, rows, network.spec.conditional);
  return { ...batch, x: toFloats(batch.x, network.input) };
}

/** Runs a graph of `x` over the first training rows, which are a random sample. */
function overTrainingRows(job: Job, graph: Graph, weights: Tensors, mostRows: number): Promise<Tensors> {
  const rows = job.split.training.subarray(0, Math.max(16, Math.ceil(mostRows)));
  const size = 256;
  return withSession(job.backend, bind(graph, weights), async (session) => {
    const parts: Tensors[] = [];
    for (let start = 0; start < rows.length; start += size) {
      const inputs = inferenceInputs(job, rows.subarray(start, start + size));
      parts.push({
        ...(await session.run(inputs)),
        ...(inputs.condition && { condition: inputs.condition }),
      });
    }
    return mapValues(parts[0], (_, name) => joinRows(parts.map((part) => part[name])));
  });
}

/** A codebook starts at the k-means of what the encoder gives; each later stage, of what is left over. */
async function startCodebook(job: Job, weights: Tensors): Promise<Tensors> {
  const { network, backend } = job;
  const { latent, train } = network.spec;
  if (latent.kind !== "codebook") return weights;
  const scope = new Scope("inference");
  const { code } = traceEncoder(network, scope);
  const started = { ...weights, ...initialValues(scope, weights, train.seed) };
  const rows = (VECTORS_PER_ENTRY * latent.size * latent.dim) / sizeOf(code.shape.slice(1));
  const { data } = (await overTrainingRows(job, { code }, started, rows)).code;
  let points: Tensor = { data, shape: [data.length / latent.dim, latent.dim] };
  for (const stage of range(latent.stages)) {
    const clusters = await kMeans(points, latent.size, new Random(train.seed, "codebook", stage), backend);
    started[entriesName(stage)] = clusters.centres;
    points = clusters.remainders;
  }
  return started;
}

async function trainWeights(job: Job): Promise<Pick<Trained, "weights" | "histories">> {
  const { network, split, backend, observer } = job;
  const { pretrain, epochs } = network.spec.train;
  const histories: History[] = [];
  let weights: Tensors = {};
  const run = async (task: Task, recipe: Recipe): Promise<void> => {
    const fitted = await fitTask(task, split, recipe, weights, backend, observer);
    weights = fitted.weights;
    histories.push(fitted.history);
  };

  if (!pretrain) weights = await startCodebook(job, weights);
  for (const index of range(pretrain ? network.stages.length : 0)) {
    const [up, down] = stageLayers(network, index);
    if (up === network.latent.head) weights = await startCodebook(job, weights);
    await run(stageTask(job, index), { ...recipeFor(job, [up, down]), epochs: pretrain?.epochs ?? 0 });
    // An RBM has one matrix, which unrolls into both directions.
    if (pretrain?.method === "rbm") weights[down.weightName] = weights[up.weightName];
  }
  if (epochs !== 0) await run(wholeModelTask(job), recipeFor(job));
  // Stages alone can leave a variable that only the whole model reads.
  const scope = new Scope("inference");
  traceModel(network, scope);
  return { weights: { ...weights, ...initialValues(scope, weights, network.spec.train.seed) }, histories };
}

export async function train(job: Job): Promise<Trained> {
  const { network, backend, observer } = job;
  const { weights, histories } = await trainWeights(job);
  const graphs = traceModel(network);
  const latent = network.latent.description;
  const width = sizeOf(latent.shape);
  if (latent.kind === "codebook") {
    const encoded = await overTrainingRows(job, graphs.encoder, weights, PRIOR_TRAINING_CODES / width);
    const prior = await fitCodePrior(network, latent.size, weights, encoded, backend, observer);
    return {
      graphs: { ...graphs, prior: prior.graph },
      weights: prior.weights,
      histories: [...histories, prior.history],
      priorContext: prior.slots,
    };
  }
  const { code } = await overTrainingRows(
    job,
    { code: graphs.diagnostics.code },
    weights,
    Math.min(MIXTURE_ROWS, MIXTURE_VALUES / width),
  );
  const mixture = await fitMixture(
    code as Tensor<Float32Array>,
    new Random(network.spec.train.seed, "mixture"),
    backend,
  );
  return { graphs, weights, histories, mixture };
}
