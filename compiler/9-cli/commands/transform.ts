import { located } from "../../../runtime/errors.ts";
import { type LoadOptions, load } from "../../../runtime/node.ts";
import { readArray } from "../../2-data/read.ts";
import { type ConditionArguments, openOutput, readCondition } from "../files.ts";

interface Arguments extends ConditionArguments, LoadOptions {
  bundle: string;
  data: string;
  out: string;
}

export async function transformCommand(direction: "encode" | "decode", given: Arguments): Promise<void> {
  const model = await load(given.bundle, given);
  const { manifest } = model;
  const inputs = [given.data, given.labels];
  const write =
    direction === "encode"
      ? openOutput(given.out, inputs, manifest.latent.shape)
      : openOutput(given.out, inputs, manifest.input.shape, manifest);
  const rows = await readArray(given.data);
  const condition = await readCondition(given, manifest);
  const result = await model[direction](rows, { condition }).catch((error: unknown) => {
    throw located(given.data, error);
  });
  await write(result);
  await model.dispose();
}
