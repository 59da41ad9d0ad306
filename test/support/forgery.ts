import { createHash } from "node:crypto";
import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "./optional.ts";

export const storedBundle = (name, ...file) => join(root, "test/stored", `${name}.aec`, ...file);

/** A copy of a stored bundle with other files, and with the hashes mended as a forger would mend them. */
export function forge(folder, name, files = {}) {
  rmSync(folder, { recursive: true, force: true });
  cpSync(storedBundle(name), folder, { recursive: true });
  const manifest = JSON.parse(readFileSync(join(folder, "manifest.json"), "utf8"));
  for (const [file, content] of Object.entries(files)) {
    const sha256 = createHash("sha256").update(content).digest("hex");
    manifest.files[file] = { bytes: Buffer.byteLength(content), sha256 };
  }
  for (const [file, content] of Object.entries({ "manifest.json": JSON.stringify(manifest), ...files }))
    writeFileSync(join(folder, file), content);
  return folder;
}
