// The CRC-32 of zlib and PNG, four bytes a step. Browsers have none built in.
const TABLE = new Int32Array(1024);
for (let index = 0; index < TABLE.length; index++) {
  let remainder = index < 256 ? index : TABLE[index - 256];
  for (let bit = 0; bit < 8; bit++) remainder = (remainder >>> 1) ^ (remainder & 1 ? 0xedb88320 : 0);
  TABLE[index] = remainder;
}

/** `before` is the CRC of what precedes `bytes`. */
export function crc32(bytes: Uint8Array, before = 0): number {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let [crc, at] = [~before, 0];
  for (; at + 4 <= bytes.length; at += 4) {
    crc ^= view.getInt32(at, true);
    crc =
      TABLE[768 + (crc & 255)] ^
      TABLE[512 + ((crc >> 8) & 255)] ^
      TABLE[256 + ((crc >> 16) & 255)] ^
      TABLE[crc >>> 24];
  }
  for (; at < bytes.length; at++) crc = (crc >>> 8) ^ TABLE[(crc ^ bytes[at]) & 255];
  return ~crc >>> 0;
}
