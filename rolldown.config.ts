// Builds dist/web/: the runtime for pages that have no bundler, which `aec export --web` and `aec serve` hand out.
import { rmSync } from "node:fs";
import { defineConfig } from "rolldown";

rmSync("dist/web", { recursive: true, force: true });

export default defineConfig({
  input: { aec: "runtime/browser.ts" },
  platform: "browser",
  external: /^onnxruntime-web\//,
  // The engine's files lie beside ours, under their own names.
  plugins: [
    {
      name: "engine-beside",
      renderChunk: (code) => code.replaceAll("onnxruntime-web/ort-wasm", "./ort-wasm"),
    },
  ],
  output: {
    dir: "dist/web",
    minify: true,
    chunkFileNames: "aec-[name].js",
    paths: { "onnxruntime-web/wasm": "./ort.wasm.js", "onnxruntime-web/webgpu": "./ort.webgpu.js" },
  },
});
