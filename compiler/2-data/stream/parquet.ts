// A Parquet file as batches: a list column of numbers is the array, and the rest are carried columns.
import { asyncBufferFromFile, parquetMetadataAsync, parquetSchema, type SchemaTree } from "hyparquet";
import { getMaxDefinitionLevel, getMaxRepetitionLevel, getSchemaPath } from "hyparquet/src/schema.js";
import { messageOf, UserError } from "../../../runtime/errors.ts";
import { textOf } from "../../../runtime/tables/cells.ts";
import { SPELLING_ROWS, spellings } from "../../../runtime/tables/spelling.ts";
import type { Cell, Column } from "../../../schemas/columns.ts";
import type { Spelling } from "../../../schemas/table.ts";
import { sliceRows, type Tensor } from "../../../schemas/tensor.ts";
import { type RowBatch, type RowFile, rowsPerBatch } from "./batch.ts";
import { cellsOf, describeColumn } from "./parquet-columns.ts";
import { type Parquet, pagesOf, taker } from "./parquet-pages.ts";
import { chooseVector, tableHint, type VectorOptions } from "./vector-column.ts";

const TABLE_ROWS_PER_BATCH = 2 ** 14;

function damaged(error: unknown): UserError {
  if (error instanceof UserError) return error;
  return new UserError(`this Parquet file cannot be read (${messageOf(error)}). Copy or save it again.`);
}

/** The column that holds a field's values, if the field is one list of numbers. */
function numberLeaf({ metadata }: Parquet, field: SchemaTree): SchemaTree | undefined {
  let leaf = field;
  while (leaf.children.length === 1) leaf = leaf.children[0];
  const { type = "", logical_type: logical } = leaf.element;
  const isNumber = /^(FLOAT|DOUBLE|INT32|INT64)$/.test(type) || logical?.type === "FLOAT16";
  return isNumber && getMaxRepetitionLevel(getSchemaPath(metadata.schema, leaf.path)) === 1
    ? leaf
    : undefined;
}

/** A table's columns, with how those that hold text spell numbers and dates. */
async function speltColumns(parquet: Parquet, fields: SchemaTree[], stated: Spelling): Promise<Column[]> {
  const columns = fields.map(describeColumn);
  const isText = columns.map(({ type }) => type === "string" || type === "bytes");
  const first: unknown[][] = [];
  for (const [index, field] of fields.entries()) {
    const cells: Cell[] = isText[index] ? await taker(cellsOf(parquet, field))(SPELLING_ROWS) : [];
    first.push(cells.map(textOf));
  }
  const found = spellings(first, stated);
  return columns.map((column, index) => ({
    ...column,
    ...(isText[index] ? found[index] : { decimal: "." }),
  }));
}

/** Whole rows, as the pages complete them. A row can run on into the next page. */
async function* vectorsOf(
  parquet: Parquet,
  leaf: SchemaTree,
  hint: string,
): AsyncGenerator<Tensor<Float32Array>> {
  const present = getMaxDefinitionLevel(getSchemaPath(parquet.metadata.schema, leaf.path));
  let [row, length, width] = [-1, 0, 0];
  let unfinished = new Float32Array();
  const refuse = (what: string): never => {
    throw new UserError(
      `row ${row} of "${leaf.path[0]}" ${what} (counting from 0). Fill it in, or drop it.${hint}`,
    );
  };
  const endRow = (): void => {
    width ||= length;
    if (length !== width) refuse(`has ${length} values, but the first has ${width}`);
    length = 0;
  };
  for await (const { data, definitionLevels = [], repetitionLevels = [] } of pagesOf(parquet, leaf)) {
    const mayLack = data.length < repetitionLevels.length;
    for (let index = 0; index < repetitionLevels.length; index++, length++) {
      if (repetitionLevels[index] === 0) {
        if (row >= 0) endRow();
        row++;
      }
      if (mayLack && definitionLevels[index] !== present) refuse("is null or empty, or holds a null");
    }
    const all = new Float32Array(unfinished.length + data.length);
    all.set(unfinished);
    all.set(typeof data[0] === "bigint" ? Array.from(data, Number) : (data as number[]), unfinished.length);
    const whole = all.length - length;
    unfinished = all.slice(whole);
    if (whole > 0) yield { data: all.subarray(0, whole), shape: [whole / width, width] };
  }
  if (row < 0) return;
  endRow();
  yield { data: unfinished, shape: [1, width] };
}

async function* batchesOf(
  parquet: Parquet,
  fields: SchemaTree[],
  parts: AsyncIterable<Omit<RowBatch, "cells">>,
): AsyncGenerator<RowBatch> {
  try {
    const takers = fields.map((field) => taker(cellsOf(parquet, field)));
    let rows = 0;
    for await (const part of parts) {
      const cells = await Promise.all(takers.map((take) => take(part.count)));
      if (cells.some(({ length }) => length < part.count)) throw new Error("its columns differ in length");
      rows += part.count;
      yield { ...part, cells };
    }
    if (rows !== Number(parquet.metadata.num_rows)) throw new Error("it has other rows than it claims");
  } catch (error) {
    throw damaged(error);
  }
}

async function* countsOf(rows: number): AsyncGenerator<{ count: number }> {
  for (let row = 0; row < rows; row += TABLE_ROWS_PER_BATCH)
    yield { count: Math.min(TABLE_ROWS_PER_BATCH, rows - row) };
}

async function* partsOf(
  first: Tensor,
  others: AsyncGenerator<Tensor>,
): AsyncGenerator<Omit<RowBatch, "cells">> {
  const step = rowsPerBatch(first.shape.slice(1));
  for (let page: Tensor | undefined = first; page; page = (await others.next()).value) {
    for (let row = 0; row < page.shape[0]; row += step) {
      const values = sliceRows(page, row, row + step);
      yield { count: values.shape[0], values };
    }
  }
}

/** Without a list of numbers, or without rows, the file has columns alone. */
export async function parquetFile(path: string, options: Spelling & VectorOptions): Promise<RowFile> {
  try {
    const file = await asyncBufferFromFile(path);
    const parquet = { file, metadata: await parquetMetadataAsync(file, { geoparquet: false }) };
    const { children } = parquetSchema(parquet.metadata);
    const leaves = children.flatMap((field) => numberLeaf(parquet, field) ?? []);
    const [names, lists] = [children, leaves].map((some) => some.map(({ path }) => path[0]));
    const name = chooseVector(names, lists, options);
    const leaf = leaves.find(({ path }) => path[0] === name);
    const fields = children.filter(({ element }) => element.name !== name);
    const layout = {
      columns: leaf ? fields.map(describeColumn) : await speltColumns(parquet, fields, options),
      rows: Number(parquet.metadata.num_rows),
    };
    if (!leaf || layout.rows === 0)
      return { ...layout, batches: batchesOf(parquet, fields, countsOf(layout.rows)) };
    const vectors = vectorsOf(parquet, leaf, tableHint([leaf.path[0]], fields.length));
    const first: Tensor = (await vectors.next()).value;
    return {
      ...layout,
      array: { shape: first.shape.slice(1), name },
      batches: batchesOf(parquet, fields, partsOf(first, vectors)),
    };
  } catch (error) {
    throw damaged(error);
  }
}
