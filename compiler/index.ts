// aec-onnx: the model language, and the compiler as functions.
export { AecError, UserError } from "../runtime/errors.ts";
export * from "./1-dsl/index.ts";
export type { History, Progress } from "./5-training/fit.ts";
export type { Measures } from "./8-report/measures/measure.ts";
export { type CompileOptions, type CompileResult, compile } from "./compile.ts";
export { type EvaluateOptions, evaluate } from "./evaluate.ts";
export { type ExportOptions, type ExportResult, exportBundle } from "./export.ts";
