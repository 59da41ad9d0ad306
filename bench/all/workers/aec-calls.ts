// Calls of the Node API. Arguments: BUNDLE FEATURE ROWS.npy
import { load } from "../../../runtime/node.ts";
import { callOf, type Feature } from "../calls.ts";
import { serve } from "./rounds.ts";
import { readRows } from "./rows.ts";

const [bundle, feature, rows] = process.argv.slice(2);
await serve(await callOf(await load(bundle, { device: "cpu" }), feature as Feature, readRows(rows).data));
