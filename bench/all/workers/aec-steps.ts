// Steps of aec's own training loop, held between rounds in its report of progress. Arguments: DATA NETWORK BACKEND
import type { Progress } from "../../../compiler/5-training/fit.ts";
import { recipeFor, train } from "../../../compiler/5-training/train.ts";
import { type BackendName, chooseBackend } from "../../../compiler/6-backends/choose.ts";
import { plan } from "../networks.ts";
import { nextRound, report } from "./rounds.ts";

const [dataFolder, name, backendName] = process.argv.slice(2);
const planned = await plan(name, dataFolder);
const { epochs, batchSize } = recipeFor(planned);
const steps = epochs * Math.ceil(planned.split.training.length / batchSize);

let round: { length: number; started: number; done: number } | undefined;
function onProgress({ done }: Progress): void {
  if (round) {
    const elapsed = performance.now() - round.started;
    if (elapsed < round.length || done === round.done) return;
    report(elapsed / ((done - round.done) * steps));
  }
  round = { length: nextRound(), started: performance.now(), done };
}

const { backend } = await chooseBackend(backendName as BackendName, "cpu");
await train({ ...planned, backend, observer: { onProgress } });
