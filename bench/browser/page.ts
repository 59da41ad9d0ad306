// What both contestants' pages do once they can decode.
export type Decode = (z: Float32Array, rows: number) => Promise<Float32Array>;

export interface Contestant {
  /** Milliseconds from the start of navigation. */
  firstPicture: number;
  decode(rows: number): Promise<number[]>;
  /** Milliseconds a call, from latents in JavaScript to pixels in JavaScript. */
  time(rows: number, milliseconds: number): Promise<number>;
}

declare global {
  var contestant: Contestant;
}

export async function enter(decode: Decode, width: number): Promise<void> {
  const latents = (rows: number): Float32Array => new Float32Array(rows * width).map((_, at) => Math.sin(at));
  const grey = await decode(latents(1), 1);
  const rgba = new Uint8ClampedArray(4 * grey.length).map((_, at) =>
    at % 4 === 3 ? 255 : 255 * grey[at >> 2],
  );
  document.querySelector("canvas")?.getContext("2d")?.putImageData(new ImageData(rgba, 28), 0, 0);
  globalThis.contestant = {
    firstPicture: performance.now(),
    decode: async (rows) => Array.from(await decode(latents(rows), rows)),
    async time(rows, milliseconds) {
      const [z, start] = [latents(rows), performance.now()];
      let calls = 0;
      for (; performance.now() - start < milliseconds; calls++) await decode(z, rows);
      return (performance.now() - start) / calls;
    },
  };
}
