import { UserError } from "../../../runtime/errors.ts";
import type { ByteInput } from "./bytes.ts";

/** Small enough that a piece's cells die young. */
const PIECE_BYTES = 2 ** 17;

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

/** The text in pieces, and then an empty last one. */
export async function* textPieces({ bytes }: ByteInput): AsyncGenerator<[text: string, isLast: boolean]> {
  const decode = textDecoder();
  for await (const chunk of bytes.rest()) {
    for (let at = 0; at < chunk.length; at += PIECE_BYTES)
      yield [decode(chunk.subarray(at, at + PIECE_BYTES)), false];
  }
  yield [decode(), true];
}
