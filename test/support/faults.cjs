// Preloaded into the CLI. FAULT="SIGKILL rename 2 checkpoint" strikes just before the second rename that names
// "checkpoint"; ENOSPC fails that call and all like it instead. Time races until training has saved a few times.
const fs = require("node:fs");

const [fault, operation, nth, pattern] = process.env.FAULT.split(" ");
let [seen, saves] = [0, 0];
const paths = new Map();

function strike(...places) {
  const named = places.map((place) => paths.get(place) ?? String(place)).join(" ");
  if (!new RegExp(pattern).test(named) || ++seen < Number(nth)) return;
  if (fault === "ENOSPC") throw Object.assign(new Error("ENOSPC: no space left on device"), { code: fault });
  if (seen === Number(nth)) process.kill(process.pid, fault);
}

const { openSync } = fs;
fs.openSync = (path, ...rest) => {
  const file = openSync(path, ...rest);
  paths.set(file, String(path));
  if (/checkpoint.*partial/.test(path)) saves++;
  return file;
};
const [direct, promised] = [fs[`${operation}Sync`], fs.promises[operation]];
const placesOf = (words) => words.slice(0, operation === "rename" ? 2 : 1);
fs[`${operation}Sync`] = (...words) => strike(...placesOf(words)) ?? direct(...words);
fs.promises[operation] = async (...words) => strike(...placesOf(words)) ?? promised(...words);
require("node:module").syncBuiltinESMExports();

const now = performance.now.bind(performance);
let offset = 0;
performance.now = () => now() + offset;
setInterval(() => {
  if (saves < 4) offset += 100_000;
}, 1).unref();
