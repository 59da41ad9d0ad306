import { extname } from "node:path";
import { UserError, within } from "../../../runtime/errors.ts";
import { type LoadOptions, load, type Model } from "../../../runtime/node.ts";
import { type Condition, conditionRows, latentRows, toTensor } from "../../../runtime/rows.ts";
import { joinRows, sliceRows, type Tensor } from "../../../schemas/tensor.ts";
import type { RowBatch } from "../../2-data/stream/batch.ts";
import { checkOutput } from "../../2-data/stream/output.ts";
import {
  arrayShape,
  modelRows,
  type RowSource,
  type SourceBatch,
  withSource,
} from "../../2-data/stream/source.ts";
import { type ConditionArguments, openOutput, readCondition, writeBatches } from "../files.ts";

interface Arguments extends ConditionArguments, LoadOptions {
  bundle: string;
  data: string;
  out: string;
  column?: string;
}

type Direction = "encode" | "decode";

function transform(
  model: Model,
  direction: Direction,
  batch: SourceBatch,
  condition?: Condition,
): Promise<Tensor> {
  const { input, latent } = model.manifest;
  if (direction === "encode") return model.encode(modelRows(batch, input), { condition });
  const latents = within(batch.file, () => latentRows(batch.values as Tensor, latent, batch.firstRow));
  return model.decode(latents, { condition });
}

async function* transformed(
  model: Model,
  direction: Direction,
  source: RowSource,
  condition?: Condition,
): AsyncGenerator<RowBatch> {
  const expected = model.manifest.condition;
  const labels = expected && typeof condition === "object" ? toTensor(condition as Tensor) : undefined;
  const each = labels && labels.shape[0] > 1 ? labels : undefined;
  let rows = 0;
  const mismatch = (): UserError =>
    new UserError(
      `${source.name}: there are ${each?.shape[0]} labels for ${source.rows ?? "another number of"} rows. Give one for each row.`,
    );
  for await (const batch of source.batches) {
    if (each && rows + batch.count > each.shape[0]) throw mismatch();
    const own =
      each && expected && conditionRows(sliceRows(each, rows, rows + batch.count), expected, batch.count);
    yield { ...batch, values: await transform(model, direction, batch, own ?? condition) };
    rows += batch.count;
  }
  if (rows === 0) throw new UserError(`${source.name}: there are no rows. Give at least one.`);
  if (each && rows < each.shape[0]) throw mismatch();
}

export async function transformCommand(direction: Direction, given: Arguments): Promise<void> {
  const model = await load(given.bundle, given);
  const { manifest } = model;
  const { shape } = direction === "encode" ? manifest.latent : manifest.input;
  const condition = await readCondition(given, manifest);
  await withSource(given.data, { ...given, input: manifest.input }, async (source) => {
    arrayShape(source);
    const inputs = [...source.files, given.labels];
    const batches = transformed(model, direction, source, condition);
    if (extname(given.out).toLowerCase() !== ".png") {
      checkOutput(given.out, inputs);
      const name = direction === "encode" ? "latent" : undefined;
      return writeBatches(given.out, { ...source, array: { shape, name } }, batches);
    }
    const write = openOutput(given.out, inputs, shape, direction === "decode" ? manifest : undefined);
    const parts: Tensor[] = [];
    for await (const { values } of batches) parts.push(values as Tensor);
    await write(joinRows(parts));
  });
  await model.dispose();
}
