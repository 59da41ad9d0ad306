// From a scorer's outputs to p-values, flags and reasons.
import { DEFAULT_FALSE_ALARM_RATE, type InputDescription } from "../schemas/manifest.ts";
import type { TableColumn } from "../schemas/table.ts";
import { showShape, sizeOf, type Tensor, type Tensors } from "../schemas/tensor.ts";
import type { Bundle } from "./bundle.ts";
import { cellOf } from "./tables/cells.ts";
import { rounded } from "./tables/numbers.ts";
import { tensorFile } from "./tensor-file.ts";

export const CALIBRATION_FILE = "calibration.safetensors";

export interface Scores {
  /** Higher is stranger. */
  score: Float32Array;
  /** The share of held-out training rows that scored at least as high. */
  pValue: Float32Array;
  /** 1 where the p-value is at most the model's false-alarm rate. */
  anomaly: Uint8Array;
  /** The values most at fault, for flagged rows and others among the strangest 5%; else empty. */
  reasons: string[];
  /** Shaped like `x`. A row's add up to its score. */
  contributions: Tensor<Float32Array>;
}

const EXPLAINED_P_VALUE = 0.05;
/** With few held-out rows p-values are coarse, and a small table would otherwise get hardly any reasons. */
const EXPLAINED_RANKS = 10;
const MOST_REASONS = 3;
/** Of the largest contribution: a smaller one is no reason. */
const LEAST_REASON_SHARE = 0.25;

type RunGraph = (graph: "encoder" | "decoder" | "scorer", inputs: Tensors) => Promise<Tensors>;

/** For a model without a scorer: the squared error of each value. A codec would give any row back, so it gives its component's centre. */
async function reconstructionScores(x: Tensor, run: RunGraph): Promise<Tensors> {
  const latents = await run("encoder", { x });
  if (latents.component) latents.z.data.fill(0);
  const { reconstruction: expected } = await run("decoder", {
    ...(latents.mean && { z: latents.mean }),
    ...latents,
  });
  const width = sizeOf(x.shape.slice(1));
  const [data, score] = [new Float32Array(x.data.length), new Float32Array(x.shape[0])];
  for (let row = 0, index = 0; row < score.length; row++) {
    let total = 0;
    for (; index < (row + 1) * width; index++) {
      data[index] = (x.data[index] - expected.data[index]) ** 2;
      total += data[index];
    }
    score[row] = total;
  }
  return { score: { data: score, shape: [score.length] }, contributions: { data, shape: x.shape }, expected };
}

/** (1 + held-out scores at least as high) / (1 + all of them), which is uniform for rows like them. */
function pValueOf(score: number, heldOut: Float32Array): number {
  // Identical rows can differ in their last bits from one batch or device to another, and must still tie.
  const bar = score * (1 - 1e-5);
  let [low, high] = [0, heldOut.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (heldOut[middle] >= bar) high = middle;
    else low = middle + 1;
  }
  return (1 + heldOut.length - low) / (1 + heldOut.length);
}

function show(column: TableColumn, value: number, digits: number): string {
  const cell = cellOf(column, column.kind === "date" && digits < 7 ? Math.round(value) : value);
  if (cell === null) return Number.isNaN(value) ? "missing" : "a rare or new value";
  return String(typeof cell === "number" ? rounded(cell, digits) : cell);
}

/** An array's values are named by their place in the row. */
function columnAt({ columns, shape }: InputDescription, index: number): TableColumn {
  if (columns) return columns[index];
  const place = shape.map((extent, axis) => Math.floor(index / sizeOf(shape.slice(axis + 1))) % extent);
  return { kind: "number", name: `x${showShape(place)}` };
}

function reasonsFor(
  row: number,
  input: InputDescription,
  x: Tensor,
  { contributions, expected }: Tensors,
): string {
  const width = sizeOf(input.shape);
  const left = contributions.data.slice(row * width, (row + 1) * width) as Float32Array;
  const reasons: string[] = [];
  for (let least = 0; reasons.length < MOST_REASONS; ) {
    let index = 0;
    for (let other = 1; other < width; other++) if (left[other] > left[index]) index = other;
    if (!(left[index] > least)) break;
    least ||= LEAST_REASON_SHARE * left[index];
    left[index] = 0;
    const column = columnAt(input, index);
    const [seen, usual] = [
      show(column, x.data[row * width + index], 7),
      show(column, expected.data[row * width + index], 4),
    ];
    reasons.push(
      `${column.name} is ${seen}${seen === usual ? ", which is unusual here" : `, expected ${usual}`}`,
    );
  }
  return reasons.join("; ");
}

const calibrations = new WeakMap<Bundle, Float32Array>();

/** If too few rows were held out for the rate, a row is flagged when it outscores them all. */
export async function scoreRows(
  bundle: Bundle,
  x: Tensor,
  run: RunGraph,
  { reasons: explain = true }: { reasons?: boolean },
): Promise<Scores> {
  const { input, files, falseAlarmRate: rate = DEFAULT_FALSE_ALARM_RATE } = bundle.manifest;
  const outputs = await ("scorer.onnx" in files ? run("scorer", { x }) : reconstructionScores(x, run));
  const heldOut =
    calibrations.get(bundle) ??
    (await tensorFile(bundle, CALIBRATION_FILE, { scores: ["rows"] })).scores.data;
  calibrations.set(bundle, heldOut);
  const score = outputs.score.data as Float32Array;
  const limit = Math.max(rate, 1 / (1 + heldOut.length));
  const [pValue, anomaly] = [new Float32Array(score.length), new Uint8Array(score.length)];
  const reasons = new Array<string>(score.length).fill("");
  for (let row = 0; row < score.length; row++) {
    const p = pValueOf(score[row], heldOut);
    pValue[row] = p;
    anomaly[row] = Number(p <= limit);
    if (explain && p <= Math.max(limit, EXPLAINED_P_VALUE, EXPLAINED_RANKS / heldOut.length))
      reasons[row] = reasonsFor(row, input, x, outputs);
  }
  return { score, pValue, anomaly, reasons, contributions: outputs.contributions as Scores["contributions"] };
}
