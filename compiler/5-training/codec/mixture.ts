// A mixture of heavy-tailed Gaussians, and its two steps of expectation–maximisation. Each covariance has the water
// level θ added, which makes a row's negative log-likelihood its rate + distortion / 2θ, up to a constant.
import { squaredDistances } from "../../../runtime/codec/distances.ts";
import { joinRows, range, sliceRows, takeRows } from "../../../schemas/tensor.ts";
import { inverseCholesky } from "../statistics/symmetric.ts";
import { type Algebra, type Matrix, matrix } from "./algebra.ts";

/** Of the Student's t, which stands for each row's own gain. */
export const FREEDOM = 20;
/** Means shrink toward the centre as if this many rows lay there. */
const MEAN_PRIOR_ROWS = 2;
/** A component with fewer rows is dropped: its mean would give them away. */
const FEWEST_ROWS = 10;
const LEAST_SHARE = 0.02;
const ROWS_PER_PASS = 2 ** 14;

export interface Moments {
  rows: number;
  mean: Matrix;
  /** Σ wᵢ (rowᵢ − mean)ᵀ (rowᵢ − mean) */
  scatter: Float32Array;
}

/** A component's rows, with each one's share in it and the lower weight that it has if it lies far out. */
export interface Members {
  rows: number[];
  shares: number[];
  weights: number[];
}

/** Linear scores, by which a row's likeliest few components are found without trying all. */
export interface Gate {
  weights: Matrix;
  biases: Float32Array;
}

export interface Mixture {
  gate: Gate;
  /** A row costs offset + (rank + FREEDOM) / 2 · log(FREEDOM + ‖whitening · (row − mean)‖²) nats. */
  components: Array<{ mean: Matrix; whitening: Matrix; offset: number }>;
}

/** `[rows, count]`: each row's candidates, with its squared distance and cost under each. */
export interface Scores {
  count: number;
  components: Int32Array;
  distances: Float32Array;
  costs: Float32Array;
}

function traceOf(values: Float32Array, rank: number): number {
  return range(rank).reduce((sum, at) => sum + values[at * (rank + 1)], 0);
}

export function pooledCovariance(moments: Moments[]): Float32Array {
  const rows = moments.reduce((sum, each) => sum + each.rows, 0);
  const pooled = new Float32Array(moments[0].scatter.length);
  for (const { scatter } of moments)
    for (let at = 0; at < pooled.length; at++) pooled[at] += scatter[at] / rows;
  return pooled;
}

/** A component's own scatter, with `priorRows` more rows of the pooled shape at its own size. */
export function shrunkCovariance(
  { rows, scatter, mean }: Moments,
  pooled: Float32Array,
  priorRows: number,
): Float32Array {
  const rank = mean.data.length;
  const size = traceOf(scatter, rank) / rows / traceOf(pooled, rank) || 1;
  const covariance = new Float32Array(scatter.length);
  for (let at = 0; at < scatter.length; at++)
    covariance[at] = (scatter[at] + priorRows * size * pooled[at]) / (rows + priorRows);
  return covariance;
}

export async function momentsOf(x: Matrix, members: Members[], algebra: Algebra): Promise<Moments[]> {
  const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);
  const most = Math.max(...members.map(({ shares }) => sum(shares)));
  const moments: Moments[] = [];
  for (const { rows, shares, weights } of members) {
    const total = sum(shares);
    if (total < Math.min(FEWEST_ROWS, most)) continue;
    const factor = total / sum(weights);
    const scaled = matrix(
      Float32Array.from(weights, (weight) => weight * factor),
      rows.length,
    );
    const { mean, scatter } = await algebra.moments(takeRows(x, rows), scaled, total + MEAN_PRIOR_ROWS);
    moments.push({ rows: total, mean, scatter: scatter.data });
  }
  return moments;
}

/** As if every component had the pooled covariance P: the score is x P⁻¹ μ − μ P⁻¹ μ / 2. */
export async function fitGate(
  moments: Moments[],
  pooled: Float32Array,
  water: number,
  algebra: Algebra,
): Promise<Gate> {
  const rank = moments[0].mean.data.length;
  const whitening = matrix(inverseCholesky(pooled, rank, water).inverse, rank);
  const whitened = await algebra.times(joinRows(moments.map(({ mean }) => mean)), whitening, true);
  return {
    weights: await algebra.times(whitened, whitening),
    biases: Float32Array.from(
      squaredDistances(whitened.data, new Float32Array(rank), rank),
      (squared) => -squared / 2,
    ),
  };
}

export async function mixtureOf(
  moments: Moments[],
  priorRows: number,
  water: number,
  algebra: Algebra,
): Promise<Mixture> {
  const [pooled, rank] = [pooledCovariance(moments), moments[0].mean.data.length];
  const total = moments.reduce((sum, { rows }) => sum + rows, 0);
  const components = moments.map((own) => {
    const { inverse, logDeterminant } = inverseCholesky(
      shrunkCovariance(own, pooled, priorRows),
      rank,
      water,
    );
    return {
      mean: own.mean,
      whitening: matrix(inverse, rank),
      offset: logDeterminant + Math.log(total / own.rows),
    };
  });
  return { components, gate: await fitGate(moments, pooled, water, algebra) };
}

/** Each row's `count` highest scores, by insertion. */
async function shortlist(
  x: Matrix,
  { weights, biases }: Gate,
  count: number,
  algebra: Algebra,
): Promise<Int32Array> {
  const chosen = new Int32Array(x.shape[0] * count);
  const best = new Float32Array(count);
  for (let first = 0; first < x.shape[0]; first += ROWS_PER_PASS) {
    const { data, shape } = await algebra.times(sliceRows(x, first, first + ROWS_PER_PASS), weights, true);
    for (let row = 0; row < shape[0]; row++) {
      const start = (first + row) * count;
      best.fill(-Infinity);
      for (let component = 0; component < biases.length; component++) {
        const score = data[row * biases.length + component] + biases[component];
        if (score <= best[count - 1]) continue;
        let place = count - 1;
        for (; place > 0 && best[place - 1] < score; place--) {
          best[place] = best[place - 1];
          chosen[start + place] = chosen[start + place - 1];
        }
        best[place] = score;
        chosen[start + place] = component;
      }
    }
  }
  return chosen;
}

export async function scoreRows(
  x: Matrix,
  mixture: Mixture,
  candidates: number,
  algebra: Algebra,
): Promise<Scores> {
  const count = Math.min(candidates, mixture.components.length);
  const components = await shortlist(x, mixture.gate, count, algebra);
  const slots: number[][] = mixture.components.map(() => []);
  for (let slot = 0; slot < components.length; slot++) slots[components[slot]].push(slot);
  const [distances, costs] = [new Float32Array(components.length), new Float32Array(components.length)];
  for (const [component, { mean, whitening, offset }] of mixture.components.entries()) {
    for (let start = 0; start < slots[component].length; start += ROWS_PER_PASS) {
      const own = slots[component].slice(start, start + ROWS_PER_PASS);
      const found = await algebra.distances(
        takeRows(
          x,
          own.map((slot) => Math.floor(slot / count)),
        ),
        mean,
        whitening,
      );
      for (let index = 0; index < own.length; index++) {
        distances[own[index]] = found[index];
        costs[own[index]] = offset + ((x.shape[1] + FREEDOM) / 2) * Math.log(FREEDOM + found[index]);
      }
    }
  }
  return { count, components, distances, costs };
}

function bestSlot({ count, costs }: Scores, start: number): number {
  let best = start;
  for (let slot = start + 1; slot < start + count; slot++) if (costs[slot] < costs[best]) best = slot;
  return best;
}

/** In nats a row, each under its best candidate. */
export function meanCost(scores: Scores): number {
  const rows = scores.costs.length / scores.count;
  return range(rows).reduce((sum, row) => sum + scores.costs[bestSlot(scores, row * scores.count)], 0) / rows;
}

/** A high `temperature` shares a row among its neighbours, each of which then has more rows to estimate from. */
export function membersOf(scores: Scores, components: number, temperature: number): Members[] {
  const { count, costs, distances } = scores;
  const members = range(components).map((): Members => ({ rows: [], shares: [], weights: [] }));
  const odds = new Float64Array(count);
  for (let start = 0; start < costs.length; start += count) {
    const best = bestSlot(scores, start);
    let total = 0;
    for (let index = 0; index < count; index++) {
      odds[index] = Math.exp((costs[best] - costs[start + index]) / temperature);
      total += odds[index];
    }
    for (let index = 0; index < count; index++) {
      if (odds[index] < LEAST_SHARE * total) continue;
      const { rows, shares, weights } = members[scores.components[start + index]];
      rows.push(start / count);
      shares.push(odds[index] / total);
      weights.push(odds[index] / total / (FREEDOM + distances[best]));
    }
  }
  return members;
}

/** Each row wholly in the component that `codes` names. */
export function hardMembers(codes: Int32Array, components: number): Members[] {
  const none = new Float32Array(codes.length);
  return membersOf({ count: 1, components: codes, costs: none, distances: none }, components, 1);
}
