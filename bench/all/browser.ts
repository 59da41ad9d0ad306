// Sides that run in headless Chromium, each in a browser of its own, on one WebAssembly thread.
import { copyFileSync, cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import type { Browser } from "playwright-core";
import { build } from "rolldown";
import { bytesOf } from "../../schemas/tensor.ts";
import { hostFolder, launchChromium, writeRuntime } from "../../test/support/browser.ts";
import { TFJS_BINARY } from "../browser/site.ts";
import type { Feature } from "./calls.ts";
import type { Side } from "./race.ts";
import { OUT } from "./sides.ts";
import { INPUT } from "./subject.ts";
import { checkRoundTrip, readRows } from "./workers/rows.ts";

/** The engines' optimising compiler works in the background at first. */
const WARM_UP_MILLISECONDS = 1500;

/** The page's own process. Linux only. */
async function peakMegabytes(browser: Browser): Promise<number> {
  const { processInfo } = await (await browser.newBrowserCDPSession()).send("SystemInfo.getProcessInfo");
  const peaks = processInfo
    .filter(({ type }) => type === "renderer")
    .map(({ id }) => Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${id}/status`, "utf8"))?.[1]));
  return (Math.max(...peaks) * 1024) / 1e6;
}

/**
 * pages/SCRIPT.ts, which finds `folder` as model/, the input as rows.f32, and the rest in its address.
 * Given a `description`, the page must first reproduce its round trip.
 */
function pageSide(
  name: string,
  script: string,
  folder: string,
  feature: Feature,
  description?: string,
): Side {
  return {
    name,
    async start() {
      const [site, x] = [`${OUT}/site-${script}`, readRows(INPUT)];
      rmSync(site, { recursive: true, force: true });
      await writeRuntime(site);
      cpSync(folder, `${site}/model`, { recursive: true, filter: (path) => !path.endsWith("/rows") });
      copyFileSync(
        `node_modules/@tensorflow/tfjs-backend-wasm/dist/${TFJS_BINARY}`,
        `${site}/${TFJS_BINARY}`,
      );
      writeFileSync(`${site}/rows.f32`, bytesOf(x.data));
      await build({
        input: `bench/all/pages/${script}.ts`,
        external: "aec-onnx/runtime",
        logLevel: "silent",
        output: { file: `${site}/page.js`, paths: { "aec-onnx/runtime": "./aec.js" } },
      });
      const [browser, host] = [await launchChromium({ optimised: true }), await hostFolder(site)];
      const page = await browser.newPage();
      await page.goto(`${host.url}/?feature=${feature}&shape=${x.shape}`);
      if (description)
        checkRoundTrip(
          await page.evaluate('import("./page.js").then((page) => page.roundTrip())'),
          description,
        );
      const round = (milliseconds: number): Promise<number> =>
        page.evaluate(`import("./page.js").then(({ round }) => round(${milliseconds}))`);
      await round(WARM_UP_MILLISECONDS);
      return {
        round,
        async stop() {
          const megabytes = await peakMegabytes(browser);
          await browser.close();
          host.close();
          return megabytes;
        },
      };
    },
  };
}

export function browserCalls(bundle: string, feature: Feature, description?: string): Side {
  return pageSide("aec", "aec", bundle, feature, description);
}

export function tfjsPage(description: string, feature: Feature): Side {
  return pageSide("tfjs WebAssembly", "tfjs", description, feature, description);
}
