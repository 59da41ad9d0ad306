import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { BundleSource } from "./bundle.ts";
import type { DownloadOptions } from "./download.ts";
import { urlSource } from "./url-source.ts";

export { download } from "./download.ts";

export function sha256(bytes: Uint8Array): string {
  return createHash("sha256").update(bytes).digest("hex");
}

/** A folder, or a `file:`, `http:` or `https:` URL of one. */
export function nodeSource(location: string | URL, options: DownloadOptions = {}): BundleSource {
  const text = String(location);
  if (/^https?:/.test(text) && URL.canParse(text)) return urlSource(new URL(text), options);
  const locate = (name: string): string => join(text.startsWith("file:") ? fileURLToPath(text) : text, name);
  return { locate, sha256, read: (name) => readFile(locate(name)) };
}
