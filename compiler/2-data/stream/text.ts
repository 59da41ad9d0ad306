import { UserError } from "../../../runtime/errors.ts";
import { free } from "../../../runtime/node-free.ts";
import type { ByteInput } from "./bytes.ts";

/** Small enough that a piece's cells die young. */
const PIECE_BYTES = 2 ** 17;
const BLOCK_BYTES = 2 ** 19;

/** No row of a table is longer. A quote that is never closed would otherwise take in the whole file. */
export const MOST_ROW_CHARACTERS = 2 ** 22;

export function textDecoder(): (bytes?: Uint8Array) => string {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  return (bytes) => {
    try {
      if (bytes?.includes(0)) throw new Error("binary");
      return decoder.decode(bytes, { stream: bytes !== undefined });
    } catch {
      throw new UserError(
        'this is neither UTF-8 text nor a .npy, .npz, IDX, .fvecs, .bvecs or Parquet file. Save a table as "CSV UTF-8".',
      );
    }
  };
}

/**
 * The bytes in blocks, which end where a line does unless a line is longer than a block. Only the last two that were
 * given can still be read; the others are freed.
 */
export async function* lineBlocks({ bytes }: ByteInput): AsyncGenerator<Buffer> {
  const given: Buffer[] = [];
  for (let isLast = false; !isLast; ) {
    const block = Buffer.from((await bytes.peek(BLOCK_BYTES)).buffer);
    if (given.push(block) > 2) free(given.shift() as Buffer);
    isLast = block.length < BLOCK_BYTES;
    const end = isLast ? block.length : block.lastIndexOf("\n") + 1 || BLOCK_BYTES;
    bytes.skip(end);
    yield block.subarray(0, end);
  }
}

export function* piecesOf(bytes: Uint8Array): Generator<Uint8Array> {
  for (let at = 0; at < bytes.length; at += PIECE_BYTES) yield bytes.subarray(at, at + PIECE_BYTES);
}

/** The text in pieces, and then an empty last one. */
export async function* textPieces({ bytes }: ByteInput): AsyncGenerator<[text: string, isLast: boolean]> {
  const decode = textDecoder();
  for await (const chunk of bytes.rest()) for (const piece of piecesOf(chunk)) yield [decode(piece), false];
  yield [decode(), true];
}
