// Saved variables, matched by name and shape to those of a step that this release built.
import { UserError } from "../../../runtime/errors.ts";
import { mapValues, sameShape, type Tensors } from "../../../schemas/tensor.ts";
import type { Phase } from "./checkpoint.ts";

export function withoutOptimiser(variables: Tensors): Tensors {
  return Object.fromEntries(Object.entries(variables).filter(([name]) => !name.startsWith("optimiser.")));
}

function firstMisfit(saved: Tensors, wanted: Tensors): string | undefined {
  return Object.keys({ ...wanted, ...saved }).find(
    (name) => !(saved[name] && wanted[name] && sameShape(saved[name].shape, wanted[name].shape)),
  );
}

/** Weights must match. The optimiser's own state starts afresh unless all of it does. */
export function restoreVariables(
  folder: string,
  { finished, history, groups }: Phase,
  fresh: Tensors,
): Tensors {
  const { best = {}, variables = {} } = groups;
  const [weights, wanted] = [withoutOptimiser(variables), withoutOptimiser(fresh)];
  const misfit =
    (finished || history?.bestEpoch ? firstMisfit(best, wanted) : undefined) ??
    (finished ? undefined : firstMisfit(weights, wanted));
  if (misfit !== undefined)
    throw new UserError(
      `${folder} does not fit the model: "${misfit}" is missing from one of them, or has another shape. Resume with the aec that wrote it, or delete it to start afresh.`,
    );
  const usable = firstMisfit(variables, fresh) === undefined ? variables : weights;
  return mapValues(fresh, (first, name) => usable[name] ?? first);
}
