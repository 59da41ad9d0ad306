// The charts that need only a run's histories and measures.
import type { History } from "../5-training/fit.ts";
import { chart, type Point } from "./charts.ts";
import type { Content, Markup } from "./markup.ts";
import type { Measures } from "./measures/measure.ts";

function numbered(values: readonly number[]): Point[] {
  return values.map((value, index) => [index + 1, value]);
}

function ranked(title: string, xLabel: string, values: readonly number[]): Markup {
  return chart(title, xLabel, [{ mark: "bars", points: numbered(values.toSorted((a, b) => b - a)) }]);
}

export function lossChart({ label, epochs, bestEpoch }: History): Markup {
  return chart(`Loss, ${label} (epoch ${bestEpoch} was kept)`, "epoch", [
    { name: "training rows", mark: "line", points: numbered(epochs.map(({ loss }) => loss)) },
    {
      name: "held-out rows",
      mark: "line",
      points: numbered(epochs.map(({ validationLoss }) => validationLoss)),
    },
  ]);
}

export function familyCharts({ klByUnit, codebook, activations, jacobian }: Measures): Content[] {
  const { min = 0, max = 1, shares = [] } = activations?.histogram ?? {};
  const bins = shares.map((share, bin): Point => [min + ((bin + 0.5) * (max - min)) / shares.length, share]);
  const curve = jacobian?.contraction.map(({ radius, ratio }): Point => [radius, ratio]);
  return [
    klByUnit && ranked("KL by unit, in nats", "unit, by rank", klByUnit),
    codebook && ranked("How often each entry was chosen", "entry, by rank", codebook.counts.flat()),
    activations && chart("Share of activations", "activation", [{ mark: "bars", points: bins }]),
    !!jacobian?.singularValues.length &&
      ranked("The Jacobian's largest singular values", "rank", jacobian.singularValues),
    curve &&
      chart("Contraction: distance between codes over distance between inputs", "distance between inputs", [
        { mark: "line", points: curve },
      ]),
  ];
}
