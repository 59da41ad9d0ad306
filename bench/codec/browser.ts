// Compressing and decompressing in headless Chromium, on one thread. Usage: npm run bench:codec-browser -- DATA [sift|clip]
import { cpSync, writeFileSync } from "node:fs";
import { readArray } from "../../compiler/2-data/read.ts";
import type * as Runtime from "../../runtime/browser.ts";
import { toFloats } from "../../runtime/rows.ts";
import { bytesOf } from "../../schemas/tensor.ts";
import { hostFolder, launchChromium, visit, withRuntime, writeRuntime } from "../../test/support/browser.ts";
import { compiled, OUT, vectorSets } from "./common.ts";

/** It runs in the page. */
async function measure({ load }: typeof Runtime, name: string): Promise<string> {
  const timed = async (calls: number, action: (call: number) => Promise<unknown>): Promise<number> => {
    const started = performance.now();
    for (let call = 0; call < calls; call++) await action(call);
    return (performance.now() - started) / calls;
  };
  const x = new Float32Array(await (await fetch(`${name}.f32`)).arrayBuffer());
  const codec = await (await load(`${name}.aec`)).codec();
  const file = await codec.open(await codec.compress(x));
  await file.read();
  const [there, back] = [await timed(3, () => codec.compress(x)), await timed(3, () => file.read())];
  const one = await timed(200, (call) => file.read((call * 997) % file.rows, ((call * 997) % file.rows) + 1));
  const rate = (milliseconds: number): number => Math.round((1000 * file.rows) / milliseconds);
  return `${name}: ${rate(there)} rows compressed a second, ${rate(back)} decompressed; one row in ${one.toFixed(2)} ms`;
}

const site = `${OUT}/site`;
await writeRuntime(site);
const [browser, host] = [await launchChromium({ optimised: true }), await hostFolder(site)];
try {
  for (const set of vectorSets()) {
    cpSync(compiled(set), `${site}/${set.name}.aec`, { recursive: true });
    writeFileSync(
      `${site}/${set.name}.f32`,
      bytesOf(toFloats(await readArray(set.test), { fromBytes: false }).data),
    );
    console.log(await visit(browser, `${host.url}/`, (page) => withRuntime(page, measure, set.name)));
  }
} finally {
  await browser.close();
  host.close();
}
