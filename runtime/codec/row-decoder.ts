// Bits to one row of a codec's latent. Which bits are read, and the codes that they give, depend on whole numbers alone.
import {
  ActiveSet,
  BUCKET_BITS,
  CLASS_BITS,
  CLASSES,
  type EntropyModel,
  EXACT,
  FLOOR,
  GAIN_UNIT,
  LOWEST,
  MAGNITUDES,
  OCTAVE,
  OWN_GAINS,
  rawBitsOf,
  STRIDE,
  SYMBOLS,
  stepSize,
  TOP_CLASS,
  tableOf,
} from "./entropy-model.ts";
import { PROBABILITY_BITS, type RangeDecoder, undecodable } from "./range-coder.ts";
import type { Synthesis } from "./synthesis.ts";
import { H0, H1, nextState } from "./trellis-states.ts";

const MOST_OWN_GAIN = 64 * OCTAVE;
// V8 reads an import anew at each use, and folds a constant of the module's own.
const [precision, bucketBits, classBits, classes, stride, h0, h1] = [
  PROBABILITY_BITS,
  BUCKET_BITS,
  CLASS_BITS,
  CLASSES,
  STRIDE,
  H0,
  H1,
];

export class RowDecoder {
  /** The codes of the row that was last read plainly. */
  readonly active: ActiveSet;
  readonly #model: EntropyModel;
  readonly #ownGains: Int32Array;
  readonly #unwanted: Float32Array;
  /** Of the trellis. */
  #state = 0;

  constructor(model: EntropyModel) {
    this.#model = model;
    this.#ownGains = new Int32Array(model.bands.length - 1);
    this.#unwanted = new Float32Array(model.width);
    this.active = new ActiveSet(model.width);
  }

  /** Reads a row into `synthesis`; with a negative `row`, only passes over it. Reading `plainly` is slower. */
  read(decoder: RangeDecoder, step: number, synthesis: Synthesis, row: number, plainly = false): void {
    const model = this.#model;
    const profile = decoder.symbol(model.profileStarts);
    const special = profile - model.gains.length;
    this.active.count = 0;
    if (special > OWN_GAINS) {
      const bits = new Int32Array(special === EXACT ? model.tensors.centre.data.length : 0).map(() =>
        decoder.raw(32),
      );
      if (row >= 0) synthesis.exact.set(row, new Float32Array(bits.buffer));
      return;
    }
    const gains = special === OWN_GAINS ? this.#readGains(decoder) : model.gains[profile];
    const nonNegative = decoder.symbol(model.signStarts);
    const component = decoder.symbol(model.componentStarts);
    const z = row < 0 ? this.#unwanted : synthesis.z;
    const offset = Math.max(0, row) * model.width;
    this.#state = 0;
    if (plainly) {
      const { levels, codes, odd } = this.active;
      model.activate(component, gains, step, this.active);
      for (let index = 0; index < this.active.count; index++) {
        odd[index] = this.#state & 1;
        codes[index] = this.#readCode(decoder, levels[index]);
      }
      model.dequantise(this.active, step, z, offset);
    } else this.#readValues(decoder, component, gains, step, z, offset);
    if (row < 0) return;
    synthesis.component[row] = component;
    synthesis.nonNegative[row] = nonNegative;
  }

  #readGains(decoder: RangeDecoder): Int32Array {
    let gain = 0;
    for (const band of this.#ownGains.keys()) {
      gain += GAIN_UNIT * decoder.signed();
      if (Math.abs(gain) > MOST_OWN_GAIN) throw undecodable();
      this.#ownGains[band] = gain;
    }
    return this.#ownGains;
  }

  #readCode(decoder: RangeDecoder, level: number): number {
    const rawBits = rawBitsOf(level);
    const symbol = decoder.symbol(this.#model.starts, tableOf(level, this.#state & 1) * STRIDE, SYMBOLS);
    const high = symbol === 0 ? decoder.signed() : symbol - MAGNITUDES;
    const code = (high << rawBits) + decoder.raw(rawBits) - ((1 << rawBits) >> 1);
    this.#state = nextState(this.#state, code);
    return code;
  }

  /**
   * The plain way's three passes as one, with the decoder's state in local variables. Most of decoding's time is spent
   * here. Escapes and raw bits still go the plain way.
   */
  #readValues(
    decoder: RangeDecoder,
    component: number,
    gains: Int32Array,
    step: number,
    z: Float32Array,
    offset: number,
  ): void {
    const { scales, bands, starts, buckets, points, width } = this.#model;
    const { view, limit } = decoder;
    const size = stepSize(step);
    const floor = (step + FLOOR) | 0;
    const toScale = (component * width - offset) | 0;
    let code = decoder.code | 0;
    let range = decoder.range | 0;
    let position = decoder.position | 0;
    let state = 0;
    for (let band = 0; band < gains.length; band++) {
      const lift = (gains[band] + FLOOR - LOWEST) | 0;
      for (
        let place = (offset + bands[band]) | 0, end = (offset + bands[band + 1]) | 0;
        place < end;
        place++
      ) {
        const above = (scales[(place + toScale) | 0] - floor) | 0;
        const level = ((above & ~(above >> 31)) + lift) >> classBits;
        if (level < 0) {
          z[place] = 0;
          continue;
        }
        const unit = range >> precision;
        const target = ((code >>> 0) / (unit >>> 0)) >>> 0;
        const table = (level << 1) | (state & 1);
        const symbolAt = (table << (precision - bucketBits)) | (target >> bucketBits);
        const first = Math.imul(table, stride);
        let at = level < classes && target >> precision === 0 ? (first + buckets[symbolAt]) | 0 : -1;
        while (at >= 0 && starts[(at + 1) | 0] <= target) at = (at + 1) | 0;
        if (at <= first) {
          Object.assign(decoder, { code, range, position });
          this.#state = state;
          const limited = Math.min(level, TOP_CLASS);
          z[place] = size * this.#model.pointOf(limited, state & 1, this.#readCode(decoder, limited));
          code = decoder.code | 0;
          range = decoder.range | 0;
          position = decoder.position | 0;
          state = this.#state | 0;
          continue;
        }
        const start = starts[at];
        const narrowed = Math.imul(unit, starts[(at + 1) | 0] - start);
        const shift = Math.clz32(narrowed - 1) - 2;
        const next = ((view.getInt32(position >> 3) << (position & 7)) >>> 1) >> (31 - shift);
        code = ((code - Math.imul(unit, start)) << shift) | next;
        range = narrowed << shift;
        position = (position + shift) | 0;
        if (position > limit) throw undecodable();
        z[place] = size * points[at];
        state = (state >> 1) ^ (((state << 31) >> 31) & h0) ^ ((((at - first) << 31) >> 31) & h1);
      }
    }
    decoder.code = code;
    decoder.range = range;
    decoder.position = position;
  }
}
