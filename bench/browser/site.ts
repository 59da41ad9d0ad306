import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "rolldown";
import { exportBundle } from "../../compiler/export.ts";
import { readSafetensors, writeSafetensors } from "../../schemas/safetensors.ts";

export const contestants = ["aec", "tfjs"] as const;

export const TFJS_BINARY = "tfjs-backend-wasm-simd.wasm";

/** A folder with aec.html and tfjs.html, which decode with the same weights, and a gzipped copy of each file. */
export async function buildSite(bundle: string, out: string): Promise<void> {
  rmSync(out, { recursive: true, force: true });
  await exportBundle(bundle, { out, only: "decoder", web: true });
  const weights = Object.entries(readSafetensors(readFileSync(join(bundle, "weights.safetensors"))));
  const decoder = Object.fromEntries(weights.filter(([name]) => name.startsWith("decoder.")));
  writeFileSync(join(out, "tfjs.safetensors"), writeSafetensors(decoder));
  copyFileSync(`node_modules/@tensorflow/tfjs-backend-wasm/dist/${TFJS_BINARY}`, join(out, TFJS_BINARY));
  for (const name of contestants) {
    await build({
      input: `bench/browser/${name}-page.ts`,
      external: "aec-onnx/runtime",
      logLevel: "silent",
      output: { dir: out, minify: true, paths: { "aec-onnx/runtime": "./aec.js" } },
    });
    const page = `<!doctype html><link rel="icon" href="data:,"><canvas></canvas><script type="module" src="${name}-page.js"></script>`;
    writeFileSync(join(out, `${name}.html`), page);
  }
  for (const name of readdirSync(out).filter((each) => !each.includes("asyncify")))
    writeFileSync(join(out, `${name}.gz`), gzipSync(readFileSync(join(out, name))));
}
