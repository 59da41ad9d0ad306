import { type LoadOptions, load } from "../../../runtime/node.ts";
import type { Column } from "../../../schemas/columns.ts";
import type { RowBatch } from "../../2-data/stream/batch.ts";
import { checkOutput } from "../../2-data/stream/output.ts";
import { type SourceOptions, withSource } from "../../2-data/stream/source.ts";
import { writeRows } from "../../2-data/stream/writers.ts";
import { scoredBatches } from "../../score.ts";
import { announce, type ConditionArguments, readCondition, sourceOptions, withCarried } from "../files.ts";
import { rowProgress } from "../row-progress.ts";

interface Arguments extends ConditionArguments, LoadOptions, SourceOptions {
  bundle: string;
  data: string;
  out: string;
}

const scoreColumns: Column[] = [
  { name: "score", type: "float32" },
  { name: "p_value", type: "float32" },
  { name: "anomaly", type: "int32" },
  { name: "reasons", type: "string" },
];

export async function scoreCommand(given: Arguments): Promise<void> {
  const model = await load(given.bundle, given);
  const condition = await readCondition(given, model.manifest);
  await withSource(
    given.data,
    sourceOptions({ ...given, keep: given.keep ?? [] }, model.manifest.input),
    async (source) => {
      checkOutput(given.out, [...source.files, given.labels]);
      const progress = rowProgress("Scored", source.rows);
      let [rows, flagged] = [0, 0];
      async function* batches(): AsyncGenerator<RowBatch> {
        for await (const [{ count, cells }, { score, pValue, anomaly, reasons }] of scoredBatches(
          model,
          source,
          { condition },
        )) {
          flagged += anomaly.reduce((sum, flag) => sum + flag, 0);
          rows += count;
          progress.show(rows);
          yield {
            count,
            cells: [numbersOf(score), numbersOf(pValue), numbersOf(anomaly), reasons, ...cells],
          };
        }
      }
      await writeRows(given.out, { columns: withCarried(scoreColumns, source.columns) }, batches()).finally(
        progress.end,
      );
      announce(given.out, `Wrote ${rows} rows to ${given.out}; ${flagged} flagged.`);
    },
  );
  await model.dispose();
}

/** Several times as fast as `Array.from`, which iterates. */
function numbersOf(values: ArrayLike<number>): number[] {
  const list = new Array<number>(values.length);
  for (let index = 0; index < list.length; index++) list[index] = values[index];
  return list;
}
