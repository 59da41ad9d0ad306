export function joinBytes(parts: readonly Uint8Array[], length?: number): Uint8Array<ArrayBuffer> {
  const joined = new Uint8Array(length ?? parts.reduce((total, part) => total + part.length, 0));
  let at = 0;
  for (const part of parts) {
    if (at >= joined.length) break;
    joined.set(part.subarray(0, joined.length - at), at);
    at += part.length;
  }
  return joined;
}

/** Chunks of any size, read in pieces of the size wanted. Memory is taken only for bytes that really arrive. */
export class ByteQueue {
  /** How many bytes were read or skipped. */
  position = 0;
  readonly #source: AsyncIterator<Uint8Array>;
  #chunks: Uint8Array[] = [];
  #waiting = 0;

  constructor(source: AsyncIterable<Uint8Array>) {
    this.#source = source[Symbol.asyncIterator]();
  }

  /** A copy of the next `count` bytes, or of fewer at the end. */
  async peek(count: number): Promise<Uint8Array<ArrayBuffer>> {
    while (this.#waiting < count) {
      const { done, value } = await this.#source.next();
      if (done) break;
      this.#chunks.push(value);
      this.#waiting += value.length;
    }
    return joinBytes(this.#chunks, Math.min(count, this.#waiting));
  }

  /** Passes over bytes that `peek` gave. */
  skip(count: number): void {
    this.position += count;
    this.#waiting -= count;
    let [left, spent] = [count, 0];
    while (spent < this.#chunks.length && left >= this.#chunks[spent].length)
      left -= this.#chunks[spent++].length;
    this.#chunks = this.#chunks.slice(spent);
    if (left > 0) this.#chunks[0] = this.#chunks[0].subarray(left);
  }

  async read(count: number): Promise<Uint8Array<ArrayBuffer>> {
    const bytes = await this.peek(count);
    this.skip(bytes.length);
    return bytes;
  }

  async *rest(): AsyncGenerator<Uint8Array> {
    yield* this.#chunks.splice(0);
    yield* { [Symbol.asyncIterator]: () => this.#source };
  }

  async close(): Promise<void> {
    await this.#source.return?.();
  }
}
