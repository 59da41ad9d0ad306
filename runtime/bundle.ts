import { BUNDLE_FORMAT, BUNDLE_VERSION, MANIFEST_FILE, type Manifest } from "../schemas/manifest.ts";
import { messageOf, UserError } from "./errors.ts";

/** Where a bundle's files come from. */
export interface BundleSource {
  /** A file's path or URL, for messages. */
  locate(name: string): string;
  /** `size` is what the manifest expects. */
  read(name: string, size?: number): Promise<Uint8Array>;
  sha256(bytes: Uint8Array): string | Promise<string>;
  /** Once it is aborted, a failed read is the caller's own doing. */
  signal?: AbortSignal;
}

export interface Bundle {
  manifest: Manifest;
  /** Reads a file and checks it against the manifest. */
  file(name: string): Promise<Uint8Array>;
}

function parseManifest(bytes: Uint8Array, place: string): Manifest {
  let manifest: Manifest | undefined;
  try {
    manifest = JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    throw new UserError(`${place} is not JSON: it is damaged, or not a bundle's manifest.`);
  }
  if (manifest?.format !== BUNDLE_FORMAT)
    throw new UserError(`${place} is not the manifest of an aec bundle.`);
  if (manifest.version > BUNDLE_VERSION) {
    throw new UserError(
      `${place} has format version ${manifest.version}; this aec reads up to ${BUNDLE_VERSION}. Upgrade aec.`,
    );
  }
  if (
    !(
      manifest.version &&
      manifest.files &&
      manifest.input?.shape &&
      manifest.latent?.shape &&
      manifest.priors
    )
  ) {
    throw new UserError(`${place} is damaged: it lacks a field. Compile or copy the bundle again.`);
  }
  const stray = Object.keys(manifest.files).find((name) => !/^\w[\w.-]*$/.test(name));
  if (stray !== undefined)
    throw new UserError(`${place} names "${stray}", which is not a file of its own folder.`);
  return manifest;
}

export async function openBundle(source: BundleSource): Promise<Bundle> {
  const read = (name: string, size?: number): Promise<Uint8Array> =>
    source.read(name, size).catch((error: unknown) => {
      source.signal?.throwIfAborted();
      const mend =
        name === MANIFEST_FILE ? 'Name the folder that "aec compile" wrote' : "Copy the whole bundle";
      throw new UserError(`${source.locate(name)} cannot be read (${messageOf(error)}). ${mend}.`);
    });
  const manifest = parseManifest(await read(MANIFEST_FILE), source.locate(MANIFEST_FILE));
  return {
    manifest,
    async file(name) {
      const place = source.locate(name);
      const expected = manifest.files[name];
      if (!expected) {
        const option = manifest.only ? "--only decoder" : manifest.web && "--web";
        const reason = option ? `, which was exported with ${option}. Use the whole bundle` : "";
        throw new UserError(`${place} is not part of this bundle${reason}.`);
      }
      const bytes = await read(name, expected.bytes);
      if (bytes.length !== expected.bytes) {
        throw new UserError(
          `${place} has ${bytes.length} bytes, not ${expected.bytes}. Copy the bundle again.`,
        );
      }
      if ((await source.sha256(bytes)) !== expected.sha256) {
        throw new UserError(`${place} was altered: its hash is not the manifest's. Copy the bundle again.`);
      }
      return bytes;
    },
  };
}
