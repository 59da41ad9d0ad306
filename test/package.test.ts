// The package as users install it, in an empty folder.
import { cpSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { root } from "./support/optional.ts";
import { run, workspace } from "./support/workspace.ts";

const here = workspace();
const INSTALL_TIME = 400_000;
const env = { ONNXRUNTIME_NODE_INSTALL: "skip", npm_config_prefer_offline: "true" };

async function ok(folder, program, ...words) {
  const result = await run(program, words, { cwd: here.path(folder), env });
  expect(result.code, result.stdout + result.stderr).toBe(0);
  return result;
}

async function installAndUse(folder, ...source) {
  mkdirSync(here.path(folder));
  here.write(`${folder}/package.json`, '{ "type": "module" }');
  await ok(folder, "npm", "install", ...source);
  const aec = (line) => ok(folder, here.path(folder, "node_modules/.bin/aec"), ...line.split(" "));
  await aec("init");
  const { stderr } = await aec("compile model.ts --epochs 1");
  await aec("sample model.aec -n 4 -o grid.png");
  expect(readFileSync(here.path(folder, "grid.png")).toString("latin1", 1, 4)).toBe("PNG");
  return stderr;
}

let tarball;
beforeAll(async () => {
  const { stdout } = await ok(".", "npm", "pack", "--ignore-scripts", "--silent", root);
  tarball = here.path(stdout.trim().split("\n").at(-1));
});

test(
  "from a tarball it compiles and samples, and an editor gets the types",
  async () => {
    expect(await installAndUse("packed", tarball)).toContain("Backend: onnx on cpu");
    here.write(
      "packed/use.ts",
      'import { load } from "aec-onnx/runtime";\nexport const shape: readonly number[] = (await (await load("model.aec")).sample(1)).shape;',
    );
    here.write("packed/typo.ts", 'import { dense } from "aec-onnx";\nexport default dense(4, "rleu");');
    const options = "--noEmit --strict --module nodenext --target es2023 model.ts use.ts typo.ts".split(" ");
    const { stdout } = await run(join(root, "node_modules/.bin/tsc"), options, { cwd: here.path("packed") });
    expect(stdout.trim().split("\n")).toEqual([expect.stringMatching(/^typo.ts.*"rleu"/)]);
  },
  INSTALL_TIME,
);

test(
  "without onnxruntime-node it still does, on WebAssembly, and says so",
  async () => {
    const stderr = await installAndUse("bare", "--omit=optional", tarball);
    expect(existsSync(here.path("bare/node_modules/onnxruntime-node"))).toBe(false);
    expect(stderr).toMatch(
      /onnxruntime-node is not available, so this runs on WebAssembly[\s\S]*Backend: onnx on wasm/,
    );
  },
  INSTALL_TIME,
);

test(
  "from a git URL it builds itself, compiles and samples",
  async () => {
    const { stdout } = await run("git", ["ls-files", "--cached", "--others", "--exclude-standard"], {
      cwd: root,
    });
    for (const file of stdout
      .trim()
      .split("\n")
      .filter((name) => existsSync(join(root, name))))
      cpSync(join(root, file), here.path("repository", file));
    await ok("repository", "git", "init", "--quiet");
    await ok("repository", "git", "add", ".");
    await ok(
      "repository",
      "git",
      "-c",
      "user.name=test",
      "-c",
      "user.email=test@example.com",
      "commit",
      "--quiet",
      "-m",
      "test",
    );
    expect(await installAndUse("cloned", `git+file://${here.path("repository")}`)).toContain(
      "Backend: onnx on cpu",
    );
  },
  INSTALL_TIME,
);
