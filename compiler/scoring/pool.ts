// A batch goes to whichever thread is free first. This one, which also reads and writes, takes its turn.
import { availableParallelism } from "node:os";
import { join } from "node:path";
import type { Piscina } from "piscina";
import type { Bundle } from "../../runtime/bundle.ts";
import { heldOutScores } from "../../runtime/scores.ts";
import { range, type Tensors } from "../../schemas/tensor.ts";
import { decodeModel, encodeModel } from "../7-export/onnx/protobuf.ts";
import { pruned } from "../7-export/onnx/prune.ts";
import { packageRoot } from "../package-root.ts";
import { type BatchScorer, type RowScores, type Scorer, scorerOnOneThread } from "./thread.ts";

/** More would wait for the thread that reads. */
const MOST_THREADS = 4;
const BATCHES_PER_THREAD = 3;
/** Fewer are scored before a thread has started. */
const FEWEST_ROWS = 20_000;

async function startThreads(threads: number, workerData: Scorer): Promise<Piscina<Tensors, RowScores>> {
  const { Piscina } = await import("piscina");
  return new Piscina({
    filename: join(packageRoot, "dist/compiler/scoring/worker.js"),
    workerData,
    minThreads: threads,
    maxThreads: threads,
    concurrentTasksPerWorker: BATCHES_PER_THREAD,
    execArgv: [],
  });
}

/** For a bundle that has a scorer. */
export async function scoringPool(bundle: Bundle): Promise<BatchScorer> {
  const { manifest, file } = bundle;
  const whole = await file("scorer.onnx");
  const quick = encodeModel(pruned(decodeModel(whole).graph, ["score"]));
  const scorer: Scorer = { manifest, whole, quick, heldOut: await heldOutScores(bundle) };
  const own = await scorerOnOneThread(scorer);
  const threads = Math.min(MOST_THREADS, availableParallelism() - 1);
  let pool: ReturnType<typeof startThreads> | undefined;
  let rows = 0;
  const idle: Array<BatchScorer["score"]> = [own.score];
  const waiting: Array<(run: BatchScorer["score"]) => void> = [];
  const release = (run: BatchScorer["score"]): unknown =>
    waiting.length > 0 ? waiting.shift()?.(run) : idle.push(run);
  return {
    lanes: 2 * (BATCHES_PER_THREAD * threads + 1),
    async score(batch) {
      rows += batch.x.shape[0];
      if (!pool && threads > 0 && rows > FEWEST_ROWS) {
        const started = startThreads(threads, scorer);
        pool = started;
        for (const _ of range(threads * BATCHES_PER_THREAD))
          release(async (task) => (await started).run(task));
      }
      const run = idle.pop() ?? (await new Promise<BatchScorer["score"]>((resolve) => waiting.push(resolve)));
      return run(batch).finally(() => release(run));
    },
    async dispose() {
      await own.dispose();
      // This waits for batches that are under way: ending a thread inside onnxruntime would end the process.
      await (await pool)?.close();
    },
  };
}
