import { ByteWriter, type ColumnSource, ParquetWriter, type SchemaElement } from "hyparquet-writer";
import type { Column, ColumnType } from "../../../schemas/columns.ts";
import { range, sizeOf, type Tensor } from "../../../schemas/tensor.ts";
import type { RowBatch } from "./batch.ts";
import type { FormatWriter } from "./writers.ts";

const DEFAULT_ARRAY_NAME = "vector";
/** The library holds several JavaScript arrays of a row group's length while it writes one. */
const VALUES_PER_GROUP = 2 ** 19;

const text = { type: "BYTE_ARRAY", converted_type: "UTF8" } as const;
const timeUnits = { "timestamp-ms": "MILLIS", "timestamp-us": "MICROS", "timestamp-ns": "NANOS" } as const;

const elements: Record<Exclude<ColumnType, keyof typeof timeUnits>, Partial<SchemaElement>> = {
  boolean: { type: "BOOLEAN" },
  int32: { type: "INT32" },
  int64: { type: "INT64" },
  uint64: { type: "INT64", converted_type: "UINT_64" },
  float32: { type: "FLOAT" },
  float64: { type: "DOUBLE" },
  string: text,
  decimal: text,
  json: text,
  bytes: { type: "BYTE_ARRAY" },
  date: { type: "INT32", converted_type: "DATE" },
};

function columnElement({ name, type, local }: Column): SchemaElement {
  const common = { name, repetition_type: "OPTIONAL" } as const;
  if (!(type in timeUnits)) return { ...common, ...elements[type as keyof typeof elements] };
  const unit = timeUnits[type as keyof typeof timeUnits];
  return { ...common, type: "INT64", logical_type: { type: "TIMESTAMP", isAdjustedToUTC: !local, unit } };
}

function listElements(name: string, values?: Tensor): SchemaElement[] {
  return [
    { name, repetition_type: "REQUIRED", converted_type: "LIST", num_children: 1 },
    { name: "list", repetition_type: "REPEATED", num_children: 1 },
    {
      name: "element",
      repetition_type: "REQUIRED",
      type: values?.data instanceof Int32Array ? "INT32" : "FLOAT",
    },
  ];
}

function listsOf({ values, count }: RowBatch): number[][] {
  const { data, shape } = values as Tensor;
  const width = sizeOf(shape.slice(1));
  return range(count).map((row) => {
    const list = new Array<number>(width);
    for (let index = 0; index < width; index++) list[index] = data[row * width + index];
    return list;
  });
}

/** The carried columns, then each row's array as one flat list. */
export const writeParquetRows: FormatWriter = async (sink, { array, columns }, batches) => {
  let name = array?.name ?? DEFAULT_ARRAY_NAME;
  while (columns.some((column) => column.name === name)) name += "_";
  const buffer = new ByteWriter();
  let writer: ParquetWriter | undefined;
  let group: RowBatch[] = [];
  let [rows, waiting] = [0, 0];

  const flush = async (isLast: boolean): Promise<void> => {
    const root = { name: "root", num_children: columns.length + (array ? 1 : 0) };
    const schema = [
      root,
      ...columns.map(columnElement),
      ...(array ? listElements(name, group[0]?.values) : []),
    ];
    writer ??= new ParquetWriter({ writer: buffer, schema });
    const columnData: ColumnSource[] = columns.map((column, index) => ({
      name: column.name,
      data: group.flatMap(({ cells }) => cells[index]),
    }));
    // Floats neither repeat nor compress, so trying to only costs time.
    const plain = {
      encoding: "PLAIN",
      codec: "UNCOMPRESSED",
      statistics: false,
      offsetIndex: false,
    } as const;
    if (array) columnData.push({ name, data: group.flatMap(listsOf), ...plain });
    if (waiting > 0) await writer.write({ columnData, rowGroupSize: waiting });
    if (isLast) await writer.finish();
    await sink.write(buffer.getBytes());
    buffer.index = 0;
    [group, waiting] = [[], 0];
  };

  for await (const batch of batches) {
    group.push(batch);
    rows += batch.count;
    waiting += batch.count;
    if (waiting * (sizeOf(array?.shape ?? [0]) + columns.length) >= VALUES_PER_GROUP) await flush(false);
  }
  await flush(true);
  return rows;
};
