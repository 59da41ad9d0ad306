// One thread of node-pool.ts's pool.
import { move, transferableSymbol, valueSymbol, workerData } from "piscina";
import type { Manifest } from "../../schemas/manifest.ts";
import type { Engine } from "../engine.ts";
import { AecError, UserError } from "../errors.ts";
import { nodeEngine } from "../node-engine.ts";
import { type BlockRange, type Coder, type CompressTask, localCoder } from "./coder.ts";

export interface Request {
  method: "compress" | "decompress" | "integers";
  argument: CompressTask | BlockRange[];
  /** The bundle's files that the task reads, already checked. */
  files: Record<string, Uint8Array>;
}

/** An error's class would not survive the message. */
export interface Answer {
  result?: unknown;
  failure?: { isUsers: boolean; message: string };
}

const files: Request["files"] = {};
let coder: Promise<Coder> | undefined;

async function start(): Promise<Coder> {
  const cpu = await nodeEngine("cpu");
  const engine: Engine = {
    ...cpu,
    open: (graph) => cpu.open(graph, { intraOpNumThreads: 1, enableMemPattern: false }),
  };
  // onnxruntime refuses shared memory.
  return localCoder({ manifest: workerData as Manifest, file: async (name) => files[name].slice() }, engine);
}

export default async function answer({ method, argument, files: given }: Request): Promise<unknown> {
  Object.assign(files, given);
  coder ??= start();
  try {
    const result = await (await coder)[method](argument as CompressTask & BlockRange[]);
    const moved = "data" in result ? [result.data.buffer] : [];
    return move({ [transferableSymbol]: moved, [valueSymbol]: { result } } as never);
  } catch (error) {
    if (!(error instanceof AecError)) throw error;
    return { failure: { isUsers: error instanceof UserError, message: error.message } };
  }
}
