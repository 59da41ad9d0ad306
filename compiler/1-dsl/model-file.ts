import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { createJiti } from "jiti";
import { messageOf, UserError } from "../../runtime/errors.ts";
import * as dsl from "./index.ts";

/** Runs a model file and gives its default export. "aec-onnx" is this package, wherever the file lies. */
export async function loadModelFile(path: string): Promise<unknown> {
  if (!existsSync(path)) throw new UserError(`${path}: no such file. "aec init ${path}" writes a starter.`);
  const jiti = createJiti(import.meta.url, {
    virtualModules: { "aec-onnx": dsl },
    fsCache: false,
    moduleCache: false,
    interopDefault: false,
  });
  const exports = await jiti.import<{ default?: unknown }>(resolve(path)).catch((error: unknown) => {
    const missing = /_aecOnnx\.(\w+)\) is not a function/.exec(messageOf(error));
    const reason = missing ? `aec-onnx has no "${missing[1]}".` : messageOf(error).replace(/\s*\n\s*/g, " ");
    throw new UserError(`${path}: ${reason}`);
  });
  if (exports?.default) return exports.default;
  throw new UserError(`${path}: there is no default export. Write: export default autoencoder({ … });`);
}
