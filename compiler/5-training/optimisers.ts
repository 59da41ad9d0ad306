// Optimisers as graph code: each gives a parameter's next value, and keeps its own state in the scope.
import type { Node } from "../3-graph/ir.ts";
import * as ops from "../3-graph/ops.ts";
import { type Clock, filled, type Scope, type Variable } from "../4-network/scope.ts";
import { learningRateAt, type Recipe } from "./recipe.ts";

export const ADAM_BETA2 = 0.99;
export const ADAM_EPSILON = 1e-8;

export type Optimiser = (name: string, parameter: Variable, gradient: Node) => Node;

/** total ← decay · total + value */
function accumulate(scope: Scope, name: string, value: Node, decay: number): Node {
  const total = scope.variable(`optimiser.${name}`, value.shape, "state", filled(0));
  const next = ops.add(ops.mul(total, decay), value);
  scope.update(total, next);
  return next;
}

function sgd(recipe: Recipe, scope: Scope): Optimiser {
  const rate = scope.scheduled((clock) => learningRateAt(recipe, clock));
  return (name, { node }, gradient) =>
    ops.sub(node, ops.mul(accumulate(scope, `${name}.velocity`, gradient, recipe.momentum), rate));
}

/**
 * Adam, with the moments kept as plain decayed sums: their factors (1 − β) and the bias corrections go into two
 * scalars, which saves passes over the weights.
 */
function adam(recipe: Recipe, scope: Scope): Optimiser {
  const unbias = (beta: number, { step }: Clock): number => (1 - beta) / (1 - beta ** (step + 1));
  const stepSize = scope.scheduled(
    (clock) =>
      (learningRateAt(recipe, clock) * unbias(recipe.momentum, clock)) / Math.sqrt(unbias(ADAM_BETA2, clock)),
  );
  const epsilon = scope.scheduled((clock) => ADAM_EPSILON / Math.sqrt(unbias(ADAM_BETA2, clock)));
  return (name, { node }, gradient) => {
    const first = accumulate(scope, `${name}.first`, gradient, recipe.momentum);
    const second = accumulate(scope, `${name}.second`, ops.square(gradient), ADAM_BETA2);
    return ops.sub(node, ops.mul(ops.div(first, ops.add(ops.sqrt(second), epsilon)), stepSize));
  };
}

function adamw(recipe: Recipe, scope: Scope): Optimiser {
  const step = adam(recipe, scope);
  const kept = scope.scheduled((clock) => 1 - learningRateAt(recipe, clock) * (recipe.weightDecay ?? 0.01));
  return (name, parameter, gradient) =>
    step(
      name,
      parameter.role === "weight" ? { ...parameter, node: ops.mul(parameter.node, kept) } : parameter,
      gradient,
    );
}

export function createOptimiser(recipe: Recipe, scope: Scope): Optimiser {
  return { sgd, adam, adamw }[recipe.optimizer](recipe, scope);
}

/** Scales all the gradients together, so that their joint norm is at most `limit`. */
export function clipByNorm(gradients: Node[], limit: number): Node[] {
  const norm = ops.sqrt(ops.addAll(gradients.map((gradient) => ops.sum(ops.square(gradient)))));
  const factor = ops.div(limit, ops.maximum(norm, limit));
  return gradients.map((gradient) => ops.mul(gradient, factor));
}
