// Usage: jiti server.ts BUNDLE. The codec works on other threads, so this one keeps answering.
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { load, UserError } from "aec-onnx/runtime";

/** Of a request's body, and of the rows in an answer. */
const MOST_BYTES = 2 ** 26;

const model = await load(process.argv[2] ?? "model.aec");
const codec = await model.codec();
const rowBytes = 4 * model.manifest.input.shape.reduce((size, extent) => size * extent);

async function bodyOf(request: IncomingMessage): Promise<Uint8Array<ArrayBuffer>> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    length += chunk.length;
    if (length > MOST_BYTES)
      throw new UserError(`a body holds at most ${MOST_BYTES} bytes. Send it in parts.`);
    chunks.push(chunk);
  }
  // A copy of its own starts at offset 0, as a Float32Array needs.
  return new Uint8Array(Buffer.concat(chunks));
}

type Route = (
  body: Uint8Array<ArrayBuffer>,
  number: (name: string) => number | undefined,
) => Promise<Uint8Array>;

const compress: Route = (body, number) => {
  if (body.length % rowBytes !== 0)
    throw new UserError(`the body must be whole rows of ${rowBytes / 4} float32 values.`);
  return codec.compress(new Float32Array(body.buffer), {
    bytes: number("bytes"),
    maxError: number("maxError"),
  });
};

const decompress: Route = async (body, number) => {
  const file = await codec.open(body);
  const [from, to] = [number("from") ?? 0, number("to") ?? file.rows];
  if ((to - from) * rowBytes > MOST_BYTES)
    throw new UserError(
      `an answer holds at most ${Math.floor(MOST_BYTES / rowBytes)} rows. Ask for a range: ?from=0&to=1000.`,
    );
  const { data } = await file.read(from, to);
  return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
};

const routes = new Map([
  ["POST /compress", compress],
  ["POST /decompress", decompress],
]);

const server = createServer(async (request, response) => {
  const refuse = (status: number, message: string): void => {
    response
      .writeHead(status, { "Content-Type": "text/plain; charset=utf-8", Connection: "close" })
      .end(`${message}\n`);
  };
  try {
    const [path, search] = (request.url ?? "").split("?");
    const [route, query] = [routes.get(`${request.method} ${path}`), new URLSearchParams(search)];
    if (!route) return refuse(404, `Try ${[...routes.keys()].join(" or ")}.`);
    const answer = await route(await bodyOf(request), (name) =>
      query.has(name) ? Number(query.get(name) || Number.NaN) : undefined,
    );
    response.writeHead(200, { "Content-Type": "application/octet-stream" }).end(answer);
  } catch (error) {
    if (error instanceof UserError) return refuse(400, error.message);
    console.error(error);
    refuse(500, "The service failed.");
  }
});

server.listen(Number(process.env.PORT ?? 8080), process.env.LISTEN ?? "127.0.0.1", () => {
  const { address, port } = server.address() as AddressInfo;
  console.log(`Listening on http://${address}:${port}`);
});
