export const OUT = "bench/out/devices";

export interface Line {
  work: string;
  milliseconds: number;
  note?: string;
}

/** The largest error, over the largest of the CPU's values. */
export function difference(actual: ArrayLike<number>, expected: ArrayLike<number>): string {
  const largest = (values: number[]): number =>
    values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  const errors = Array.from(expected, (value, index) => actual[index] - value);
  return `${(largest(errors) / largest(Array.from(expected))).toExponential(0)} from the CPU`;
}
