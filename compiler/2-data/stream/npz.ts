// .npz: a zip archive of .npy files.
import { promisify } from "node:util";
import { crc32 } from "node:zlib";
import yauzl from "yauzl";
import { ByteQueue } from "../../../runtime/byte-queue.ts";
import { messageOf, UserError } from "../../../runtime/errors.ts";
import { isNpy, npyHeader } from "../npy.ts";
import type { RowFile } from "./batch.ts";
import { explained } from "./bytes.ts";
import { denseFile } from "./dense.ts";

const HEADER_BYTES = 2 ** 16;

function entriesOf(zip: yauzl.ZipFile): Promise<yauzl.Entry[]> {
  const entries: yauzl.Entry[] = [];
  return new Promise((resolve, reject) => {
    zip
      .on("entry", (entry) => entries.push(entry))
      .on("end", () => resolve(entries))
      .on("error", reject);
  });
}

function chooseArray(entries: yauzl.Entry[], wanted?: string): yauzl.Entry {
  const arrays = entries.filter(({ fileName }) => fileName.endsWith(".npy"));
  if (arrays.length === 0)
    throw new UserError(
      "this is a zip archive without arrays, such as a spreadsheet. Unzip it, or save it as CSV.",
    );
  const chosen = arrays.filter(({ fileName }) => wanted === undefined || fileName === `${wanted}.npy`);
  if (chosen.length === 1) return chosen[0];
  const names = arrays.map(({ fileName }) => JSON.stringify(fileName.slice(0, -".npy".length))).join(", ");
  throw new UserError(
    `${wanted === undefined ? "there are several arrays" : `no array is called "${wanted}"`}. Name one of ${names} with --column.`,
  );
}

/** yauzl leaves the checksum to its caller. */
async function* checked(chunks: AsyncIterable<Uint8Array>, entry: yauzl.Entry): AsyncGenerator<Uint8Array> {
  let checksum = 0;
  for await (const chunk of chunks) {
    checksum = crc32(chunk, checksum);
    yield chunk;
  }
  if (checksum !== entry.crc32)
    throw new UserError(`${entry.fileName} is damaged: its checksum is wrong. Copy the archive again.`);
}

export async function npzFile(path: string, wanted?: string): Promise<RowFile & { close(): Promise<void> }> {
  let zip: yauzl.ZipFile | undefined;
  try {
    zip = await promisify<string, yauzl.Options, yauzl.ZipFile>(yauzl.open)(path, { autoClose: false });
    const entry = chooseArray(await entriesOf(zip), wanted);
    const stream = await promisify(zip.openReadStream.bind(zip) as yauzl.ZipFile["openReadStream"])(entry);
    const bytes = new ByteQueue(explained(checked(stream, entry)));
    const head = Buffer.from((await bytes.peek(HEADER_BYTES)).buffer);
    if (!isNpy(head)) throw new Error(`${entry.fileName} is not an array`);
    return {
      ...denseFile({ bytes, size: entry.uncompressedSize }, npyHeader(head)),
      close: () => bytes.close(),
    };
  } catch (error) {
    throw error instanceof UserError
      ? error
      : new UserError(`this zip archive cannot be read (${messageOf(error)}). Copy it again.`);
  } finally {
    // The file itself stays open until the array's stream ends.
    zip?.close();
  }
}
