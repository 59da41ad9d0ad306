import { fileTable } from "../../8-report/figures.ts";
import { type ExportOptions, exportBundle } from "../../export.ts";
import { printTable } from "../terminal.ts";

export async function exportCommand(given: ExportOptions & { bundle: string }): Promise<void> {
  printTable(fileTable(await exportBundle(given.bundle, given)));
  console.log(`Wrote ${given.out}`);
}
