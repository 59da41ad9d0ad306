// What both contestants' pages do once they can decode.
export type Decode = (z: Float32Array, rows: number) => Promise<Float32Array>;

export interface Contestant {
  /** Milliseconds from the start of navigation. */
  firstPicture: number;
}

declare global {
  var contestant: Contestant;
}

export async function enter(decode: Decode, width: number): Promise<void> {
  const grey = await decode(new Float32Array(width), 1);
  const rgba = new Uint8ClampedArray(4 * grey.length).map((_, at) =>
    at % 4 === 3 ? 255 : 255 * grey[at >> 2],
  );
  document.querySelector("canvas")?.getContext("2d")?.putImageData(new ImageData(rgba, 28), 0, 0);
  globalThis.contestant = { firstPicture: performance.now() };
}
