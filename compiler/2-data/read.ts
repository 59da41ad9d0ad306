import { readFile } from "node:fs/promises";
import { gunzipSync } from "node:zlib";
import { located, messageOf, UserError } from "../../runtime/errors.ts";
import type { Tensor } from "../../schemas/tensor.ts";
import { isIdx, readIdx } from "./idx.ts";
import { isNamedSet, namedSetFile } from "./named-sets.ts";
import { isNpy, readNpy } from "./npy.ts";

/** The most that Node reads in one piece. */
const MOST_BYTES = 2 ** 31 - 1;

const tooLarge = "it holds more than 2 GiB, which is the limit. Split it, or use a sample";
const failures: Record<string, string> = {
  ENOENT: "no such file. Check the path",
  EISDIR: "this is a folder. Name a .npy or IDX file",
  ERR_FS_FILE_TOO_LARGE: tooLarge,
  ERR_BUFFER_TOO_LARGE: tooLarge,
  Z_BUF_ERROR: "the gzip data was cut short. Copy it again",
  Z_DATA_ERROR: "the gzip data is damaged. Copy it again",
};

async function readBytes(path: string): Promise<Buffer> {
  try {
    const bytes = await readFile(path);
    const gzipped = bytes[0] === 0x1f && bytes[1] === 0x8b;
    return gzipped ? gunzipSync(bytes, { maxOutputLength: MOST_BYTES, chunkSize: 2 ** 20 }) : bytes;
  } catch (error) {
    throw new UserError(`${failures[(error as NodeJS.ErrnoException).code ?? ""] ?? messageOf(error)}.`);
  }
}

/** Reads a .npy or IDX file, gzipped or not, whatever it is called; or one part of a named set. */
export async function readArray(source: string, part: "images" | "labels" = "images"): Promise<Tensor> {
  try {
    const bytes = await readBytes(isNamedSet(source) ? await namedSetFile(source, part) : source);
    if (isNpy(bytes)) return readNpy(bytes);
    if (isIdx(bytes)) return readIdx(bytes);
    throw new UserError(
      `${bytes.length === 0 ? "the file is empty" : "this is not a .npy or IDX file"}. Save the array with numpy.save.`,
    );
  } catch (error) {
    throw located(source, error);
  }
}
