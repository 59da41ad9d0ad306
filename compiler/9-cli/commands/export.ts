import { fileTable } from "../../8-report/figures.ts";
import { type ExportOptions, exportBundle } from "../../export.ts";
import { printComparisons } from "../precision-table.ts";
import { printTable } from "../terminal.ts";

export async function exportCommand(given: ExportOptions & { bundle: string }): Promise<void> {
  const { manifest, comparisons } = await exportBundle(given.bundle, given);
  printComparisons(manifest.precision, comparisons);
  printTable(fileTable(manifest));
  console.log(
    `Wrote ${given.out}${given.web ? ". Put it on any static host, and open its index.html." : ""}`,
  );
}
