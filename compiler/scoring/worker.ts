// One thread of pool.ts's pool.
import { workerData } from "node:worker_threads";
import { scorerOnOneThread } from "./thread.ts";

export default (await scorerOnOneThread(workerData)).score;
