import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { BundleSource } from "./bundle.ts";

export function sha256(bytes: Uint8Array): string {
  return createHash("sha256").update(bytes).digest("hex");
}

export async function download(url: string): Promise<Uint8Array> {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

/** A folder, or a `file:`, `http:` or `https:` URL of one. */
export function nodeSource(location: string | URL): BundleSource {
  const text = String(location);
  if (/^https?:/.test(text)) {
    const locate = (name: string): string => `${text.replace(/\/$/, "")}/${name}`;
    return { locate, sha256, read: (name) => download(locate(name)) };
  }
  const locate = (name: string): string => join(text.startsWith("file:") ? fileURLToPath(text) : text, name);
  return { locate, sha256, read: (name) => readFile(locate(name)) };
}
