// Writing a bundle's folder, so that it appears whole or not at all and replaces nothing but a bundle.
import { existsSync } from "node:fs";
import { access, constants, mkdir, readdir, realpath, rename, rm, stat, writeFile } from "node:fs/promises";
import { basename, dirname, join, normalize, resolve } from "node:path";
import { openBundle } from "../../runtime/bundle.ts";
import { ENTROPY_FILE } from "../../runtime/codec/entropy-model.ts";
import { AecError, messageOf, UserError } from "../../runtime/errors.ts";
import { nodeSource, sha256 } from "../../runtime/node-source.ts";
import { MANIFEST_FILE, type Manifest } from "../../schemas/manifest.ts";
import { mapValues } from "../../schemas/tensor.ts";
import { lock } from "./lock.ts";
import type { Files } from "./source.ts";

/** File managers leave these in any folder that they show. */
const LITTER = [".DS_Store", "Thumbs.db"];

/** For the latents that can compress: the files that decide what stored codes mean. */
const namingFiles: Record<string, string[]> = {
  codebook: ["weights.safetensors"],
  quantized: [ENTROPY_FILE, "decoder.onnx"],
};

/** The one folder that is both checked and replaced. "" and "absent/../x" name folders that the system would not find. */
async function targetOf(out: string): Promise<string> {
  const path = resolve(out);
  return existsSync(path) ? realpath(path) : path;
}

/** `DIR.ending`. */
export function besideBundle(out: string, ending: string): string {
  return `${normalize(out).replace(/[/\\]+$/, "")}.${ending}`;
}

/**
 * Refuses a destination that could not be written, or that holds anything but an earlier bundle. `name` is that of the
 * new bundle, where it is known: codes lose nothing if a bundle is replaced by one of the same name.
 */
export async function checkDestination(out: string, force: boolean, name?: string): Promise<void> {
  if (out.trim() === "") throw new UserError("--out is empty. Name a folder.");
  const target = await targetOf(out);
  let parent = dirname(target);
  while (!existsSync(parent)) parent = dirname(parent);
  const writable = await access(join(parent, "."), constants.W_OK).then(
    () => true,
    () => false,
  );
  if (!writable || !(await stat(parent)).isDirectory())
    throw new UserError(`${out}: ${parent} is not a folder that can be written to. Choose another --out.`);
  if (!existsSync(target)) return;
  if (!(await stat(target)).isDirectory())
    throw new UserError(`${out} is a file, and a bundle is a folder. Choose another --out.`);
  if (target === process.cwd())
    throw new UserError(
      `${out} is the current folder, and a bundle needs one of its own. Choose another --out.`,
    );

  const names = (await readdir(target)).filter((name) => !LITTER.includes(name));
  if (names.length === 0) return;
  const earlier = await openBundle(nodeSource(target)).catch(() => undefined);
  if (!earlier)
    throw new UserError(`${out} holds files and is not a bundle, so it is left alone. Choose another --out.`);
  const foreign = names.find(
    (name) => name !== MANIFEST_FILE && !Object.hasOwn(earlier.manifest.files, name),
  );
  if (foreign)
    throw new UserError(
      `${out} holds ${foreign}, which is not part of the bundle and would be lost. Move it, or choose another --out.`,
    );
  for (const name of force ? [] : (earlier.manifest.web ?? []).filter((each) => names.includes(each))) {
    await earlier.file(name).catch(() => {
      throw new UserError(
        `${join(out, name)} was edited, and the edits would be lost. Move it, choose another --out, or add --force.`,
      );
    });
  }
  const { kind } = earlier.manifest.latent;
  if (kind in namingFiles && !force && (name === undefined || name !== earlier.manifest.name)) {
    throw new UserError(
      `${out} holds a ${kind === "codebook" ? "codebook" : "codec"}, and codes or .aecz files stored with it cannot be decoded without it. Choose another --out, or add --force.`,
    );
  }
}

export function withManifest(
  files: Files,
  description: Omit<Manifest, "files">,
): { files: Files; manifest: Manifest } {
  const listing = mapValues(files, (bytes) => ({ bytes: bytes.length, sha256: sha256(bytes) }));
  const hashes = namingFiles[description.latent.kind]?.map((file) => listing[file]?.sha256);
  const name = description.name ?? (hashes && sha256(Buffer.from(hashes.join())).slice(0, 32));
  const manifest: Manifest = { ...description, name, files: listing };
  return {
    manifest,
    files: { ...files, [MANIFEST_FILE]: Buffer.from(`${JSON.stringify(manifest, undefined, 1)}\n`) },
  };
}

/** After a kill in the middle of a write: puts back a bundle that was set aside, and removes what is half written. */
async function recover(out: string, target: string): Promise<void> {
  const owners = [basename(target), basename(besideBundle(out, "report.html"))];
  for (const name of await readdir(dirname(target))) {
    const [, owner, role] = /^\.(.+)\.[0-9a-f-]{36}\.(new|old|partial)$/.exec(name) ?? [];
    if (!owners.includes(owner)) continue;
    const path = join(dirname(target), name);
    if (role === "old" && !existsSync(target)) await rename(path, target);
    else await rm(path, { recursive: true, force: true });
  }
}

/** Runs `work` while no other process may write `out`. */
export async function asOnlyWriter<Result>(out: string, work: () => Promise<Result>): Promise<Result> {
  const target = await targetOf(out);
  const unlock = await lock(target);
  if (!unlock)
    throw new UserError(`another compile or export is writing ${out}. Wait for it, or choose another --out.`);
  try {
    await recover(out, target);
    return await work();
  } finally {
    unlock();
  }
}

/** Writes beside the destination, and swaps the folders once every file is on the disk. */
export async function writeFolder(out: string, files: Files, force: boolean, name?: string): Promise<void> {
  await checkDestination(out, force, name);
  const target = await targetOf(out);
  const [fresh, retired] = ["new", "old"].map((role) =>
    join(dirname(target), `.${basename(target)}.${crypto.randomUUID()}.${role}`),
  );
  try {
    await mkdir(fresh, { recursive: true });
    await Promise.all(
      Object.entries(files).map(([name, bytes]) => writeFile(join(fresh, name), bytes, { flush: true })),
    );
    if (existsSync(target)) await rename(target, retired);
    await rename(fresh, target);
  } catch (error) {
    if (existsSync(retired)) await rename(retired, target);
    await rm(fresh, { recursive: true, force: true });
    throw new AecError(`${out} could not be written (${messageOf(error)}). Whatever was there is unchanged.`);
  }
  await rm(retired, { recursive: true, force: true });
}
