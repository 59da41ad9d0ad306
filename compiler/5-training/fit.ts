import { setImmediate } from "node:timers/promises";
import { AecError } from "../../runtime/errors.ts";
import { Random } from "../../runtime/random.ts";
import { firstNonFinite, type Tensors } from "../../schemas/tensor.ts";
import type { Split } from "../2-data/split.ts";
import type { Backend, Trainer } from "../6-backends/backend.ts";
import { epochOrder } from "./order.ts";
import type { Recipe } from "./recipe.ts";
import { buildStep, type Step, stepInputs, type Task } from "./step.ts";
import { createValidator } from "./validation.ts";

export interface Progress {
  label: string;
  epoch: number;
  epochs: number;
  /** The share of this task's steps that are done. */
  done: number;
  secondsLeft: number;
  /** The mean training loss of the epoch so far. */
  loss: number;
  /** Only as an epoch ends. */
  validationLoss?: number;
}

export interface Observer {
  onProgress?(progress: Progress): void;
  /** A line for the user. */
  onMessage?(message: string): void;
}

export interface History {
  label: string;
  epochs: Array<{ loss: number; validationLoss: number }>;
  /** Counting from 1. */
  bestEpoch: number;
}

export interface Fitted {
  /** All the weights that were given, and this task's, at its best epoch. */
  weights: Tensors;
  history: History;
}

/** A call runs as many steps as fit both. Results do not depend on how steps are grouped. */
const CALL_MILLISECONDS = 200;
const CALL_BYTES = 2 ** 23;
/** An epoch's training loss is the mean of this many of its steps, evenly spaced. */
const MEASURED_STEPS = 64;

/** Gives a function that trains for one epoch and gives its mean loss. */
function epochRunner(
  task: Task,
  step: Step,
  trainer: Trainer,
  recipe: Recipe,
  split: Split,
  observer: Observer,
): (epoch: number) => Promise<Progress> {
  const { batchSize, epochs } = recipe;
  const stepsPerEpoch = Math.ceil((split.stream?.rows ?? split.training.length) / batchSize);
  const steps = epochs * stepsPerEpoch;
  const stride = Math.ceil(stepsPerEpoch / MEASURED_STEPS);
  const started = performance.now();
  let stepsPerCall = 2;
  return async (epoch) => {
    const take = epochOrder(split, batchSize, new Random(recipe.seed, task.label, "order", epoch));
    for (let at = 0, total = 0, measured = 0; ; ) {
      const rows = await take(Math.min(stepsPerCall, stepsPerEpoch - at));
      const count = rows.length / batchSize;
      const clock = { step: (epoch - 1) * stepsPerEpoch + at, steps, stepsPerEpoch };
      const before = performance.now();
      const inputs = stepInputs(task, step, recipe, rows, clock);
      const losses = await trainer.run(inputs, count, (index) => (at + index) % stride === 0);
      const bytes = Object.values(inputs).reduce((sum, { data }) => sum + data.byteLength, 0);
      stepsPerCall = Math.ceil(
        count * Math.min(CALL_MILLISECONDS / (performance.now() - before), CALL_BYTES / bytes),
      );
      total = losses.reduce((sum, loss) => sum + loss, total);
      measured += losses.length;
      at += count;

      const done = (clock.step + count) / steps;
      const secondsLeft = (((performance.now() - started) / 1000) * (1 - done)) / done;
      const progress = { label: task.label, epoch, epochs, done, secondsLeft, loss: total / measured };
      // onnxruntime blocks the event loop while it runs; let signals and timers in.
      await setImmediate();
      if (at === stepsPerEpoch || !Number.isFinite(total)) return progress;
      observer.onProgress?.(progress);
    }
  };
}

function withoutOptimiser(variables: Tensors): Tensors {
  return Object.fromEntries(Object.entries(variables).filter(([name]) => !name.startsWith("optimiser.")));
}

/**
 * Trains, and keeps the epoch with the lowest validation loss. A run that diverges stops there: with its best
 * weights if it had improved on the untrained ones, and otherwise with an error.
 */
export async function fitTask(
  task: Task,
  split: Split,
  recipe: Recipe,
  known: Tensors,
  backend: Backend,
  observer: Observer = {},
): Promise<Fitted> {
  const step = buildStep(task, recipe, known);
  const trainer = await backend.trainer(step.graph, step.variables);
  const validator = await createValidator(task, split.validation, recipe, backend);
  try {
    const runEpoch = epochRunner(task, step, trainer, recipe, split, observer);
    const history: History = { label: task.label, epochs: [], bestEpoch: 0 };
    const untrained = await validator.loss({ ...known, ...step.variables });
    let best = { weights: known, loss: Infinity };
    for (let epoch = 1; epoch <= recipe.epochs; epoch++) {
      const progress = await runEpoch(epoch);
      const weights = { ...known, ...withoutOptimiser(await trainer.read()) };
      const validationLoss = await validator.loss(weights);
      const finite =
        Number.isFinite(progress.loss + validationLoss) &&
        Object.values(weights).every(({ data }) => firstNonFinite(data) < 0);
      const blownUp =
        !finite || Math.min(progress.loss, validationLoss) > untrained + 1000 * (Math.abs(untrained) + 1);
      if (blownUp) {
        const what = `${task.label} diverged in epoch ${epoch}: the loss went from ${untrained.toPrecision(4)} to ${Math.max(progress.loss, validationLoss).toPrecision(4)}.`;
        const mend = `Lower train.learningRate (now ${Number(recipe.learningRate.toPrecision(2))}), or set train.clipNorm.`;
        if (!(best.loss < untrained)) throw new AecError(`${what} Nothing was written. ${mend}`);
        observer.onMessage?.(`${what} Stopped, keeping epoch ${history.bestEpoch}. ${mend}`);
        break;
      }
      history.epochs.push({ loss: progress.loss, validationLoss });
      observer.onProgress?.({ ...progress, validationLoss });
      if (validationLoss < best.loss) {
        best = { weights, loss: validationLoss };
        history.bestEpoch = epoch;
      }
    }
    return { weights: best.weights, history };
  } finally {
    await trainer.dispose();
    await validator.dispose();
  }
}
