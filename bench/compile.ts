// The whole `aec compile` command beside a stock PyTorch script, in turns. Usage: npm run bench [-- DATA_FOLDER]
// It needs GNU time. With a folder that holds mnist/, it runs on MNIST as well as on Fashion-MNIST.
import { mkdirSync } from "node:fs";
import { printTable } from "../compiler/9-cli/terminal.ts";
import { evaluate } from "../compiler/evaluate.ts";
import { range } from "../schemas/tensor.ts";
import { fashionMnist, type ImageSet, mnist } from "./image-sets.ts";
import { AEC, median, type Run, timed } from "./timing.ts";

const ROUNDS = Number(process.env.ROUNDS ?? 3);
const OUT = "bench/out";
const elboTargets: Record<string, number> = { MNIST: 103.0, "Fashion-MNIST": 241.5 };

async function compare({ name, train, test }: ImageSet): Promise<void> {
  const bundle = `${OUT}/vae.aec`;
  const rounds = range(ROUNDS).map(() => ({
    ours: timed(...AEC, "compile", "bench/models/vae.ts", "--data", train, "--out", bundle),
    peer: timed(".tools/torch/bin/python", "-W", "ignore", "bench/peers/torch_vae.py", train, test, OUT),
  }));
  const [ours, peer] = [rounds.map((round) => round.ours), rounds.map((round) => round.peer)];
  const [peerElbo, peerEvaluation] = peer[0].stdout.trim().split(" ").map(Number);
  const { negativeElbo = Number.NaN } = await evaluate(bundle, test);
  const row = (who: string, runs: Run[], elbo: number): string[] => [
    who,
    runs.map(({ seconds }) => seconds.toFixed(1)).join(", "),
    Math.max(...runs.map(({ megabytes }) => megabytes)).toFixed(0),
    elbo.toFixed(1),
  ];
  console.log();
  printTable([
    [name, "Seconds", "Peak MB", "Test −ELBO"],
    row("aec", ours, negativeElbo),
    row("PyTorch", peer, peerElbo),
  ]);
  const ratio = (median(peer) - peerEvaluation) / median(ours);
  console.log(
    `${ratio.toFixed(2)}× as fast. Targets: 2×, under 600 MB, −ELBO at most ${elboTargets[name].toFixed(1)}.`,
  );
}

mkdirSync(OUT, { recursive: true });
const [dataFolder] = process.argv.slice(2);
if (dataFolder) await compare(mnist(dataFolder));
await compare(await fashionMnist());
