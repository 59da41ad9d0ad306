// A file that appears only once it is whole, or standard output.
import { existsSync, rmSync, statSync } from "node:fs";
import { chmod, mkdir, open, realpath, rename } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { onExit } from "signal-exit";
import { AecError, messageOf, UserError } from "../../../runtime/errors.ts";
import { PIPE } from "./bytes.ts";

export interface ByteSink {
  write(bytes: Uint8Array): Promise<void>;
  /** Writes the first bytes again. A pipe cannot. */
  rewriteStart?(bytes: Uint8Array): Promise<void>;
}

function isSameFile(a: string, b: string): boolean {
  if (!existsSync(a) || !existsSync(b)) return false;
  const [first, second] = [a, b].map((path) => statSync(path, { bigint: true }));
  return first.dev === second.dev && first.ino === second.ino;
}

/** Call it before any work is done. */
export function checkOutput(path: string, inputs: Array<string | undefined>): void {
  if (path === PIPE) {
    if (process.stdout.isTTY)
      throw new UserError("-o - writes binary data, and this is a terminal. Add a pipe.");
    return;
  }
  if (inputs.some((input) => input && isSameFile(input === PIPE ? "/dev/stdin" : input, path)))
    throw new UserError(`${path} is an input of this command. Choose another -o.`);
  if (existsSync(path) && !statSync(path).isFile()) {
    const kind = statSync(path).isDirectory() ? "a folder" : "not a plain file (-o - writes to a pipe)";
    throw new UserError(`${path} is ${kind}. Choose another -o.`);
  }
}

function standardOutput(): ByteSink {
  // A failure also reaches the write's own callback.
  process.stdout.on("error", () => {});
  return {
    write: (bytes) =>
      new Promise((resolve, reject) =>
        process.stdout.write(bytes, (error) =>
          error ? reject(new AecError(`standard output was closed (${error.message}).`)) : resolve(),
        ),
      ),
  };
}

/** Writes beside `path` and renames at the end. An error or a signal leaves whatever was there. */
export async function withOutput<Result>(
  path: string,
  use: (sink: ByteSink) => Promise<Result>,
): Promise<Result> {
  if (path === PIPE) return use(standardOutput());
  const failed = (error: unknown): never => {
    throw new AecError(`${path} could not be written (${messageOf(error)}).`);
  };
  const target = existsSync(path) ? await realpath(path) : path;
  const partial = join(dirname(target), `.${basename(target).slice(0, 64)}.${crypto.randomUUID()}.partial`);
  await mkdir(dirname(target), { recursive: true }).catch(failed);
  const file = await open(partial, "wx").catch(failed);
  const discard = (): void => rmSync(partial, { force: true });
  const forget = onExit(discard);
  try {
    if (existsSync(target)) await chmod(partial, statSync(target).mode).catch(failed);
    const result = await use({
      write: (bytes) => file.appendFile(bytes).catch(failed),
      rewriteStart: async (bytes) => void (await file.write(bytes, 0, bytes.length, 0).catch(failed)),
    });
    await file.sync().catch(failed);
    await file.close();
    await rename(partial, target).catch(failed);
    return result;
  } finally {
    await file.close();
    discard();
    forget();
  }
}
