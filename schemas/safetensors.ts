// Layout: the header's length (uint64, little-endian), a JSON header, then every tensor's bytes.
import { bytesOf, joinRows, mapValues, type Shape, sizeOf, type Tensor } from "./tensor.ts";

export type FloatTensors = Record<string, Tensor<Float32Array>>;

interface Entry {
  dtype: string;
  shape: Shape;
  data_offsets: [number, number];
}

/** The file in pieces, which share the tensors' memory. */
export function safetensorsParts(tensors: FloatTensors): Uint8Array[] {
  let size = 0;
  const entries = mapValues(tensors, ({ data, shape }): Entry => {
    size += data.byteLength;
    return { dtype: "F32", shape, data_offsets: [size - data.byteLength, size] };
  });
  const header = new TextEncoder().encode(JSON.stringify(entries));
  const start = 8 + Math.ceil(header.length / 8) * 8;
  const bytes = new Uint8Array(start).fill(0x20, 8);
  new DataView(bytes.buffer).setBigUint64(0, BigInt(start - 8), true);
  bytes.set(header, 8);
  return [bytes, ...Object.values(tensors).map(({ data }) => bytesOf(data))];
}

export function writeSafetensors(tensors: FloatTensors): Uint8Array {
  return joinRows(safetensorsParts(tensors).map((data) => ({ data, shape: [data.length] }))).data;
}

export function readSafetensors(bytes: Uint8Array): FloatTensors {
  const start = 8 + Number(new DataView(bytes.buffer, bytes.byteOffset).getBigUint64(0, true));
  const entries: Record<string, Entry> = JSON.parse(new TextDecoder().decode(bytes.subarray(8, start)));
  return mapValues(entries, ({ dtype, shape, data_offsets: [from, to] }, name) => {
    const stored = bytes.subarray(start + from, start + to);
    if (dtype !== "F32" || stored.length !== 4 * sizeOf(shape)) {
      throw new Error(`the tensor "${name}" is not ${sizeOf(shape)} float32 values`);
    }
    return { data: new Float32Array(new Uint8Array(stored).buffer), shape };
  });
}
