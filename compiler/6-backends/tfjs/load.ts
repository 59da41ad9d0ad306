import { createRequire } from "node:module";
import { messageOf, UserError } from "../../../runtime/errors.ts";
import type { TensorFlow } from "./kernels.ts";

const PACKAGE = "@tensorflow/tfjs-node-gpu";

/** Loads the optional package. TensorFlow takes a GPU for the whole process, if it sees one while loading. */
export function loadTensorFlow(device: "auto" | "cpu" | "cuda"): { tf: TensorFlow; onGpu: boolean } {
  const require = createRequire(import.meta.url);
  // tfjs-node calls these. Newer Nodes lack the first, and print a warning for the second.
  const util = require("node:util");
  util.isNullOrUndefined ??= (value: unknown): boolean => value === null || value === undefined;
  util.isArray = Array.isArray;
  process.env.TF_CPP_MIN_LOG_LEVEL ??= "3";
  if (device === "cpu") process.env.CUDA_VISIBLE_DEVICES = "-1";

  let tf: TensorFlow;
  try {
    tf = require(PACKAGE);
  } catch (error) {
    const reason = messageOf(error).split("\n")[0];
    throw new UserError(
      `the tfjs backend needs ${PACKAGE} (${reason}). Run "npm install ${PACKAGE}", or use --backend onnx.`,
    );
  }
  const onGpu = (tf.backend() as { isUsingGpuDevice?: boolean }).isUsingGpuDevice === true;
  if (device === "cuda" && !onGpu) {
    throw new UserError(
      'the device "cuda" is not available here (TensorFlow sees no GPU). Use "cpu" or "auto".',
    );
  }
  return { tf, onGpu };
}
