// From the command to the bundle, at the test loss that stock PyTorch reaches in 10 epochs.
import { evaluate } from "../../compiler/evaluate.ts";
import { fashionMnist, type ImageSet, mnist } from "../image-sets.ts";
import { AEC } from "../timing.ts";
import type { Race, Side } from "./race.ts";
import { command, OUT, python } from "./sides.ts";

/** aec's epochs, and those of PyTorch with aec's recipe, which is `recipe` in peers/torch_vae.py. */
const EPOCHS = "3";
const MODEL = "bench/models/vae.ts";

function toLoss(name: string, rounds: number, setOf: () => Promise<ImageSet>): Race {
  const bundle = `${OUT}/to-loss.aec`;
  const losses = new Map<string, number>();
  const peer = ({ train, test }: ImageSet, label: string, ...setting: string[]): Side =>
    command(
      label,
      () => [...python("torch", "torch_vae"), train, test, OUT, ...setting],
      ({ seconds, stdout }) => {
        const [loss, measuring] = stdout.split(" ").map(Number);
        losses.set(label, loss);
        return 1000 * (seconds - measuring);
      },
    );
  return {
    name: `compile to a loss: ${name}`,
    goals: [{ against: /stock/, ratio: 5 }, { against: /recipe/ }],
    rounds,
    async sides() {
      const set = await setOf();
      return [
        command("aec", () => [
          ...AEC,
          "compile",
          MODEL,
          "--data",
          set.train,
          "--epochs",
          EPOCHS,
          "--out",
          bundle,
        ]),
        peer(set, "PyTorch stock", "stock", "10"),
        peer(set, "PyTorch, aec's recipe", "recipe", EPOCHS),
      ];
    },
    async review() {
      const { negativeElbo = Number.NaN } = await evaluate(bundle, (await setOf()).test);
      const note = `test −ELBO ${[negativeElbo, ...losses.values()].map((loss) => loss.toFixed(1)).join(", ")}`;
      return { note, failed: !(negativeElbo <= (losses.get("PyTorch stock") ?? Infinity)) };
    },
  };
}

export function toLossRaces(dataFolder: string): Race[] {
  return [toLoss("MNIST", 3, async () => mnist(dataFolder)), toLoss("Fashion-MNIST", 1, fashionMnist)];
}
