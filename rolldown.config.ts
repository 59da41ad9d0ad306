// Builds what `aec export --web` and `aec serve` hand to a browser: the runtime, and the two pages.
import { readFileSync } from "node:fs";
import { defineConfig, type RolldownOptions } from "rolldown";

/** The engine's files lie beside ours. */
const runtime: RolldownOptions = {
  input: { aec: "runtime/browser.ts" },
  external: /^onnxruntime-web\//,
  plugins: [
    {
      name: "engine-beside",
      renderChunk: (code) => code.replaceAll("onnxruntime-web/ort-wasm", "./ort-wasm"),
    },
  ],
  output: {
    dir: "dist/web",
    cleanDir: true,
    minify: true,
    chunkFileNames: "aec-[name].js",
    // What every page needs comes in one request, not in one for each part that a lazy chunk shares.
    codeSplitting: { groups: [{ name: "core", tags: ["$initial"] }] },
    paths: { "onnxruntime-web/wasm": "./ort.wasm.js", "onnxruntime-web/webgpu": "./ort.webgpu.js" },
  },
};

/** A folder of pages/, left readable, with the runtime as ./aec.js. */
function page(name: string, scripts: string[], assets: string[]): RolldownOptions {
  return {
    input: scripts.map((script) => `pages/${name}/${script}`),
    external: "aec-onnx/runtime",
    experimental: { attachDebugInfo: "none" },
    plugins: [
      {
        name: "assets",
        buildStart() {
          for (const fileName of assets)
            this.emitFile({ type: "asset", fileName, source: readFileSync(`pages/${name}/${fileName}`) });
        },
      },
    ],
    output: { dir: `dist/${name}`, cleanDir: true, paths: { "aec-onnx/runtime": "./aec.js" } },
  };
}

export default defineConfig([
  runtime,
  page("example-page", ["example.ts", "model.ts"], ["index.html"]),
  page("playground", ["playground.ts"], ["index.html", "playground.css"]),
]);
