import type { Device } from "../runtime/engine.ts";
import { within } from "../runtime/errors.ts";
import { type Condition, inputRows } from "../runtime/rows.ts";
import { type DataSource, readNamed } from "./2-data/dataset.ts";
import { type MeasureOptions, type Measures, measure } from "./8-report/measures/measure.ts";
import { withSubject } from "./8-report/measures/subject.ts";

export interface EvaluateOptions extends MeasureOptions {
  /** For a conditional model. */
  condition?: Condition;
  device?: Device | "auto";
}

/** Measures a bundle on some rows, through its exported graphs. */
export async function evaluate(
  location: string,
  data: DataSource,
  options: EvaluateOptions = {},
): Promise<Measures> {
  const [name, tensor] = await readNamed(data, "images");
  return withSubject(location, options.device, (subject) => {
    const x = within(name, () => inputRows(tensor, subject.model.manifest.input));
    return measure(subject, x, options.condition, options);
  });
}
