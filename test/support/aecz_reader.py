"""Prints a .aecz file's integer codes as JSON. It follows docs/aecz.md, and shares no code with aec.

Usage: aecz_reader.py BUNDLE FILE
"""

import itertools
import json
import struct
import sys
import zlib
from pathlib import Path


def read_tensors(data):
    start = 8 + int.from_bytes(data[:8], "little")
    tensors = {}
    for name, entry in json.loads(data[8:start]).items():
        first, end = entry["data_offsets"]
        values = [int(v) for v in struct.unpack(f"<{(end - first) // 4}f", data[start + first : start + end])]
        width = entry["shape"][-1]
        rows = [values[at : at + width] for at in range(0, len(values), width)]
        tensors[name] = rows if len(entry["shape"]) == 2 else values
    return tensors


class Decoder:
    def __init__(self, data):
        self.bits = itertools.chain((b >> s & 1 for b in data for s in range(7, -1, -1)), itertools.repeat(0))
        self.range, self.code = 2**30, 0
        for _ in range(30):
            self.code = 2 * self.code + next(self.bits)

    def narrow(self, unit, start, size):
        self.code, self.range = self.code - unit * start, unit * size
        while self.range <= 2**29:
            self.code, self.range = 2 * self.code + next(self.bits), 2 * self.range

    def symbol(self, frequencies):
        unit, start = self.range // 2**15, 0
        for index, size in enumerate(frequencies):
            if self.code // unit < start + size:
                self.narrow(unit, start, size)
                return index
            start += size
        raise ValueError("no symbol")

    def uniform(self, count):
        unit = self.range // count
        value = self.code // unit
        self.narrow(unit, value, 1)
        return value

    def raw(self, count):
        return self.uniform(2**count) if count <= 16 else self.raw(count - 16) * 2**16 + self.raw(16)

    def signed(self):
        length = 0
        while self.uniform(2):
            length += 1
        folded = 2**length + self.raw(length) - 1
        return (folded + 1) // 2 if folded % 2 else -folded // 2


def read_row(decoder, model, step):
    bands, width = model["bands"], len(model["scales"][0])
    profile = decoder.symbol(model["profiles"])
    special = profile - len(model["gains"])
    if special > 0:
        for _ in model["centre"] if special == 1 else []:
            decoder.raw(32)
        return [0] * (width + 1)
    own = itertools.accumulate(128 * decoder.signed() for _ in bands[1:])
    gains = list(own) if special == 0 else model["gains"][profile]
    decoder.symbol(model["signs"])
    component = decoder.symbol(model["components"])
    codes, state = [0] * width, 0
    for gain, start, end in zip(gains, bands, bands[1:]):
        for place in range(start, end):
            level = min(215, (max(model["scales"][component][place] - step, -576) + gain + 160) // 32)
            if level < 0:
                continue
            raw = max(0, (level - 32) // 8)
            half = model["frequencies"][2 * (level - 8 * raw) + (0 if raw else state % 2)]
            both = half[:0:-1] + half
            symbol = decoder.symbol([2**15 - sum(both), *both])
            high = symbol - 64 if symbol else decoder.signed()
            codes[place] = high * 2**raw + decoder.raw(raw) - 2**raw // 2
            state = state // 2 ^ 78 * (state % 2) ^ 43 * (codes[place] % 2)
    return [*codes, component]


model = read_tensors((Path(sys.argv[1]) / "entropy.safetensors").read_bytes())
data = Path(sys.argv[2]).read_bytes()
magic, version, length = struct.unpack_from("<4sHI", data)
assert (magic, version) == (b"AECZ", 1)
assert zlib.crc32(data[: 10 + length]) == struct.unpack_from("<I", data, 10 + length)[0]
name = json.loads(data[10 : 10 + length])["model"].encode()
at, rows, entries = 14 + length, [], b""
while data[at : at + 4] == b"AECB":
    count, codes_length, ids_length = struct.unpack_from("<HII", data, at + 10)
    end = at + 20 + codes_length + ids_length
    assert int.from_bytes(data[at + 4 : at + 10], "little") == len(rows)
    assert zlib.crc32(name + data[at:end]) == struct.unpack_from("<I", data, end)[0]
    decoder, step = Decoder(data[at + 20 : at + 20 + codes_length]), model["origin"][0]
    run, unit = (1, 16) if decoder.uniform(2) else (64, 1)
    for row in range(count):
        step += 0 if row % run else unit * decoder.signed()
        rows.append(read_row(decoder, model, step))
    entries, at = entries + struct.pack("<HI", count, end + 4 - at), end + 4
index = b"AECI" + entries + len(rows).to_bytes(6, "little") + struct.pack("<I", len(entries) // 6)
assert data[at:] == index + struct.pack("<I", zlib.crc32(name + index))
print(json.dumps(rows))
