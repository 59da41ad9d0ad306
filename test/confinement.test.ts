// A bundle is data: using one runs nothing from it, and reads nothing outside it.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, symlinkSync, truncateSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { exportBundle, UserError } from "aec-onnx";
import { load } from "aec-onnx/runtime";
import protobuf from "protobufjs";
import { describe, expect, test } from "vitest";
import { servePlayground } from "../compiler/serve.ts";
import { load as browserLoad } from "../runtime/browser.ts";
import { onnxSchema } from "../schemas/onnx.ts";
import { forge, storedBundle } from "./support/forgery.ts";
import { workspace } from "./support/workspace.ts";

const here = workspace();
const folder = here.path("forged.aec");
const decoder = readFileSync(storedBundle("vae-1", "decoder.onnx"));
const sample = async (model) => (await (await model).sample(1, { seed: 1 })).data;

async function expectRefusal(action, message) {
  const error = await action.catch((thrown) => thrown);
  expect(error).toBeInstanceOf(UserError);
  expect(error.message).toMatch(message);
}

async function refusedEverywhere(message) {
  await expectRefusal(sample(load(folder)), message);
  await expectRefusal(servePlayground(folder, 0), message);
}

describe("files", () => {
  test.each(["manifest.json", "decoder.onnx"])("%s may not be a link to outside the folder", async (name) => {
    forge(folder, "vae-1");
    // A folder whose name only starts the same is outside too.
    mkdirSync(`${folder}2`, { recursive: true });
    renameSync(join(folder, name), join(`${folder}2`, name));
    symlinkSync(join(`${folder}2`, name), join(folder, name));
    await refusedEverywhere(/link to a file outside its folder/);
    expect(await here.aec("inspect forged.aec")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("outside its folder"),
    });
  });

  test("an export copies no outside file in", async () => {
    forge(folder, "vae-1", { "notes.json": "{}" });
    renameSync(join(folder, "notes.json"), here.path("private.json"));
    symlinkSync("../private.json", join(folder, "notes.json"));
    await expectRefusal(exportBundle(folder, { out: here.path("out") }), /outside its folder/);
    expect(existsSync(here.path("out"))).toBe(false);
  });

  test("links to the folder, and within it, are followed", async () => {
    forge(folder, "vae-1");
    renameSync(join(folder, "decoder.onnx"), join(folder, "blob"));
    symlinkSync("blob", join(folder, "decoder.onnx"));
    symlinkSync(folder, here.path("link.aec"));
    expect(await sample(load(here.path("link.aec")))).toEqual(await sample(load(storedBundle("vae-1"))));
  });

  test("a pipe, and a file longer than stated, are refused unread", async () => {
    forge(folder, "vae-1");
    truncateSync(join(folder, "decoder.onnx"), 2 ** 30);
    await refusedEverywhere(`over ${decoder.length} bytes`);
    rmSync(join(folder, "decoder.onnx"));
    execFileSync("mkfifo", [join(folder, "decoder.onnx")]);
    await refusedEverywhere(/not a plain file/);
  });

  test.each([
    "../x.onnx",
    "/x.onnx",
    "a/x.onnx",
    "a\\x.onnx",
    "%2e%2e.onnx",
    "..",
    "__proto__",
    "page.html",
    "run.js",
  ])("a manifest may not name %s", async (name) => {
    const text = readFileSync(storedBundle("vae-1", "manifest.json"), "utf8");
    const entry = `"files": { ${JSON.stringify(name)}: { "bytes": 0, "sha256": "" },`;
    forge(folder, "vae-1", { "manifest.json": text.replace('"files": {', entry) });
    await refusedEverywhere(/not a data file of its own folder/);
  });

  test("the scripts of a bundle for the web are neither served nor exported again", async () => {
    forge(folder, "vae-1", { "model.js": "planted" });
    const manifest = JSON.parse(readFileSync(join(folder, "manifest.json"), "utf8"));
    here.write("forged.aec/manifest.json", JSON.stringify({ ...manifest, web: ["model.js"] }));
    const server = await servePlayground(folder, 0);
    const status = async (name) => (await fetch(`${server.url}model/${name}`)).status;
    expect([await status("decoder.onnx"), await status("model.js")]).toEqual([200, 404]);
    server.close();
    await exportBundle(folder, { out: here.path("again.aec") });
    expect(existsSync(here.path("again.aec/model.js"))).toBe(false);
  });
});

/** The stored decoder, changed by way of the fields of onnx.proto that aec leaves out. */
function changedDecoder(change) {
  const schema = onnxSchema
    .replace("message TensorProto {", "$& repeated Pair externalData = 13; optional int32 dataLocation = 14;")
    .replace("message AttributeProto {", "$& optional TensorProto t = 5;");
  const pair = "message Pair { optional string key = 1; optional string value = 2; }";
  const type = protobuf.parse(schema + pair).root.lookupType("ModelProto");
  const model = type.toObject(type.decode(decoder), { longs: Number, arrays: true });
  change(model);
  return type.encode(model).finish();
}

const outside = {
  name: "outside",
  dims: [1],
  dataType: 1,
  dataLocation: 1,
  externalData: [{ key: "location", value: "absent.bin" }],
};
const withAttribute = (attribute) => (model) => model.graph.node[0].attribute.push(attribute);

describe("graphs", () => {
  test("the forger's decoder runs when nothing is changed", async () => {
    forge(folder, "vae-1", { "decoder.onnx": changedDecoder(() => {}) });
    expect(await sample(load(folder))).toEqual(await sample(load(storedBundle("vae-1"))));
  });

  test.each([
    ["a weight in another file", (model) => model.graph.initializer.push(outside), /field 13 of TensorProto/],
    ["the same in an attribute", withAttribute({ name: "value", type: 4, t: outside }), /field (5|13) of/],
    [
      "the same in a subgraph",
      withAttribute({ name: "body", type: 5, g: { initializer: [outside] } }),
      /field 13 of/,
    ],
    [
      "an op of another domain",
      (model) => Object.assign(model.graph.node[0], { domain: "custom" }),
      /outside/,
    ],
    ["another op set", (model) => model.opsetImport.push({ domain: "custom", version: 1 }), /ONNX standard/],
    [
      "the mark of onnxruntime's own format",
      (model) => Object.assign(model, { producerName: "ORTM" }),
      /not ONNX/,
    ],
  ])("%s is refused", async (_, change, message) => {
    forge(folder, "vae-1", { "decoder.onnx": changedDecoder(change) });
    await refusedEverywhere(message);
  });
});

test("from a host, the browser's entry stops reading a file that never ends", async () => {
  const server = createServer((_, response) => {
    const send = () => response.write(Buffer.alloc(2 ** 20, " "), (error) => error || send());
    send();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  globalThis.location = new URL(`http://127.0.0.1:${server.address().port}/`);
  await expectRefusal(browserLoad("model.aec"), /manifest.json cannot be read \(it has over \d+ bytes/);
  server.close().closeAllConnections();
});
