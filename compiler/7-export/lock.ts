// One writer at a time for a folder. The lock is a local socket, which the system closes however a process ends.
import { once } from "node:events";
import { mkdir, rm, stat } from "node:fs/promises";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { sha256 } from "../../runtime/node-source.ts";

/** Where a socket needs no file. */
const NAMESPACES: Partial<Record<NodeJS.Platform, string>> = { linux: "\0", win32: "\\\\.\\pipe\\" };

/** Gives the function that unlocks `path`, or nothing if it is held. */
export async function lock(path: string): Promise<(() => void) | undefined> {
  await mkdir(dirname(path), { recursive: true });
  const { dev, ino } = await stat(dirname(path), { bigint: true });
  const name = `aec-${sha256(Buffer.from([dev, ino, basename(path)].join("/"))).slice(0, 24)}`;
  const namespace = NAMESPACES[process.platform];
  const address = namespace ? namespace + name : join(tmpdir(), name);
  if (!namespace) {
    // A socket's file outlives a killed process.
    const probe = connect(address);
    await once(probe, "connect").catch(() => rm(address, { force: true }));
    probe.destroy();
  }
  const server = createServer((socket) => socket.destroy())
    .listen({ path: address, exclusive: true })
    .unref();
  return once(server, "listening").then(
    () => () => void server.close(),
    (error: NodeJS.ErrnoException) => {
      if (error.code !== "EADDRINUSE") throw error;
      return undefined;
    },
  );
}
