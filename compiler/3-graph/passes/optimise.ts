import type { Graph } from "../ir.ts";
import { shareCommonWork } from "./share.ts";
import { simplify } from "./simplify.ts";

/** The passes that every graph gets before it runs. */
export function optimise(graph: Graph): Graph {
  return shareCommonWork(simplify(graph));
}
