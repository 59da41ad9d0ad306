import { defineConfig } from "vite";

// The runtime needs no setting. A relative base lets the build lie under any path.
export default defineConfig({ base: "./" });
