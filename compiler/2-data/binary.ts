// Arrays of numbers as files store them.
import { UserError } from "../../runtime/errors.ts";
import { type Shape, showShape, sizeOf, type Tensor } from "../../schemas/tensor.ts";

type Reader = (view: DataView, offset: number, littleEndian: boolean) => number;

function halfToFloat(bits: number): number {
  const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
  const special = fraction === 0 ? Infinity : Number.NaN;
  const magnitude =
    exponent === 31
      ? special
      : exponent === 0
        ? fraction * 2 ** -24
        : (fraction + 1024) * 2 ** (exponent - 25);
  return bits >> 15 ? -magnitude : magnitude;
}

let halves: Float32Array | undefined;

function halfTable(): Float32Array {
  halves ??= new Float32Array(2 ** 16).map((_, bits) => halfToFloat(bits));
  return halves;
}

/** By NumPy's code: a letter for the kind, then the bytes of a value. */
export const numberReaders: Record<string, Reader> = {
  b1: (view, at) => view.getUint8(at),
  u1: (view, at) => view.getUint8(at),
  i1: (view, at) => view.getInt8(at),
  u2: (view, at, little) => view.getUint16(at, little),
  i2: (view, at, little) => view.getInt16(at, little),
  u4: (view, at, little) => view.getUint32(at, little),
  i4: (view, at, little) => view.getInt32(at, little),
  u8: (view, at, little) => Number(view.getBigUint64(at, little)),
  i8: (view, at, little) => Number(view.getBigInt64(at, little)),
  f2: (view, at, little) => halfTable()[view.getUint16(at, little)],
  f4: (view, at, little) => view.getFloat32(at, little),
  f8: (view, at, little) => view.getFloat64(at, little),
};

/** Where and how a file holds one dense array. */
export interface ArrayHeader {
  /** The offset of the first value. */
  start: number;
  type: string;
  littleEndian: boolean;
  shape: Shape;
  columnMajor?: boolean;
}

export function bytesFor(type: string, shape: Shape): number {
  return sizeOf(shape) * Number(type.slice(1));
}

export function refuseOtherLength(type: string, shape: Shape, length: number): void {
  const promised = bytesFor(type, shape);
  if (length === promised) return;
  const cause = length < promised ? "It was cut short" : "Something follows the array";
  throw new UserError(
    `the header promises ${showShape(shape)}, which is ${promised} bytes, but ${length} follow. ${cause}; save it again.`,
  );
}

/** float32 has 24 bits, so values that vary little about a large offset, such as timestamps, would become one. */
function refuseFlattened(data: Float32Array, columns: number, exact: (index: number) => number): void {
  for (let column = 0; column < columns && data.length >= 16 * columns; column++) {
    if (!(Math.abs(data[column]) > 2 ** 16)) continue;
    let [spread, error] = [0, 0];
    for (let index = column; index < data.length; index += columns) {
      spread = Math.max(spread, Math.abs(exact(index) - exact(column)));
      error = Math.max(error, Math.abs(data[index] - data[column] - (exact(index) - exact(column))));
    }
    if (error > spread / 10 && spread > 1e-13 * Math.abs(data[column])) {
      throw new UserError(
        `the values at position ${column} lie within ${Number(spread.toPrecision(2))} of ${exact(column)}, and float32 cannot tell them apart. Subtract the offset first.`,
      );
    }
  }
}

/** Unsigned bytes stay as they are; all else becomes float32. */
export function readNumbers(bytes: Uint8Array, type: string, littleEndian: boolean, shape: Shape): Tensor {
  const [count, width] = [sizeOf(shape), Number(type.slice(1))];
  refuseOtherLength(type, shape, bytes.length);
  if (type === "u1") return { data: new Uint8Array(bytes.buffer, bytes.byteOffset, count), shape };
  if (type === "f4" && littleEndian && bytes.byteOffset % 4 === 0) {
    return { data: new Float32Array(bytes.buffer, bytes.byteOffset, count), shape };
  }
  const view = new DataView(bytes.buffer, bytes.byteOffset);
  const read = numberReaders[type];
  const data = new Float32Array(count);
  if (type === "f2" && littleEndian && bytes.byteOffset % 2 === 0) {
    const [bits, table] = [new Uint16Array(bytes.buffer, bytes.byteOffset, count), halfTable()];
    for (let index = 0; index < count; index++) data[index] = table[bits[index]];
    return { data, shape };
  }
  for (let index = 0; index < count; index++) data[index] = read(view, index * width, littleEndian);
  if (width >= 4 && type !== "f4")
    refuseFlattened(data, sizeOf(shape.slice(1)), (index) => read(view, index * width, littleEndian));
  return { data, shape };
}
