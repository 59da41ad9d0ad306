import { defineConfig } from "vite";

export default defineConfig({
  // The build then works under any path.
  base: "./",
  // Only because this example links to the repository, which puts the engine outside its folder.
  server: { fs: { allow: [".", "../../dist", "../../node_modules/onnxruntime-web"] } },
});
