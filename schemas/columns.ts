// Named columns that travel beside rows, such as ids.
import type { Spelling } from "./table.ts";

/**
 * 64-bit integers and timestamps (since 1970, in their unit) are bigints, and a date is a number of days since
 * 1970. "decimal" is its exact digits as text; "json" is a nested value as text.
 */
export const columnTypes = [
  "boolean",
  "int32",
  "int64",
  "uint64",
  "float32",
  "float64",
  "string",
  "bytes",
  "decimal",
  "json",
  "date",
  "timestamp-ms",
  "timestamp-us",
  "timestamp-ns",
] as const;
export type ColumnType = (typeof columnTypes)[number];

/** The digits after a second's point. */
export const timeDigits = { ms: 3, us: 6, ns: 9 } as const;
export type TimeUnit = keyof typeof timeDigits;

export interface Column extends Spelling {
  name: string;
  type: ColumnType;
  /** A timestamp or time that is a wall clock's reading, with no time zone. */
  local?: boolean;
  /** An integer that is a time of day, in this unit since midnight. */
  time?: TimeUnit;
}

/** Of a timestamp or a time of day. */
export function timeUnitOf({ type, time }: Column): TimeUnit | undefined {
  return time ?? (type.split("timestamp-")[1] as TimeUnit | undefined);
}

/** Null is a missing value. */
export type Cell = null | boolean | number | bigint | string | Uint8Array;
