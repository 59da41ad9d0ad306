import { openBundle } from "../runtime/bundle.ts";
import { nodeEngine } from "../runtime/node-engine.ts";
import { nodeSource } from "../runtime/node-source.ts";
import { Random } from "../runtime/random.ts";
import type { Manifest } from "../schemas/manifest.ts";
import { sizeOf, type Tensors } from "../schemas/tensor.ts";
import { onnxBackend } from "./6-backends/onnx/backend.ts";
import { checkDestination, withManifest, writeFolder } from "./7-export/folder.ts";
import { onnxFiles } from "./7-export/graphs.ts";
import { type Files, readSource } from "./7-export/source.ts";
import { verifyExport } from "./7-export/verify.ts";

export interface ExportOptions {
  out: string;
  /** Replace a bundle that stored codes may depend on. */
  force?: boolean;
}

/** A bundle holds no data, so its graphs are checked on random rows. */
function syntheticProbe({ input, condition }: Manifest, rows: number): Tensors {
  const random = new Random("probe");
  const shapes = { x: [rows, ...input.shape], ...(condition && { condition: [rows, condition.width] }) };
  return Object.fromEntries(
    Object.entries(shapes).map(([name, shape]) => [
      name,
      { data: random.uniforms(new Float32Array(sizeOf(shape))), shape },
    ]),
  );
}

/** Writes a bundle's ONNX graphs again from what the bundle itself holds, without training. */
export async function exportBundle(
  location: string,
  { out, force = false }: ExportOptions,
): Promise<Manifest> {
  await checkDestination(out, force);
  const bundle = await openBundle(nodeSource(location));
  const source = await readSource(bundle);
  const graphs = onnxFiles(source);
  const engine = await nodeEngine("cpu");
  await verifyExport(source, graphs, syntheticProbe(bundle.manifest, 16), onnxBackend(engine), engine);

  const carried: Files = {};
  for (const name of Object.keys(bundle.manifest.files))
    if (!(name in graphs)) carried[name] = await bundle.file(name);
  const { files, manifest } = withManifest({ ...graphs, ...carried }, bundle.manifest);
  await writeFolder(out, files, force);
  return manifest;
}
