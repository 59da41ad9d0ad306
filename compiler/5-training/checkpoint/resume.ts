// A compile's dealings with `DIR.checkpoint/`: whether to go on from it, and what is left there at the end.
import { existsSync, statSync } from "node:fs";
import { UserError } from "../../../runtime/errors.ts";
import type { CheckpointState, Identity } from "../../../schemas/checkpoint.ts";
import type { Finished } from "../../7-export/finish.ts";
import { asOnlyWriter, besideBundle, writeFolder } from "../../7-export/folder.ts";
import { formatSeconds } from "../../8-report/figures.ts";
import { Diverged, type Observer } from "../fit.ts";
import { Checkpoint } from "./checkpoint.ts";
import { whatChanged } from "./identity.ts";
import { DamagedCheckpoint, readIndex } from "./store.ts";

export interface ResumeOptions extends Pick<Observer, "onMessage"> {
  /** Go on from the checkpoint beside `out`, if there is one. */
  resume?: boolean;
  /** Replace a bundle that stored codes may depend on, or the checkpoint of a long, different run. */
  force?: boolean;
  /** Stops the compile, which saves its training and rejects with the signal's reason. */
  signal?: AbortSignal;
}

/** Less training than this is not protected from a compile that starts afresh. */
const PRECIOUS_SECONDS = 60;

function folderOf(out: string): string {
  const folder = besideBundle(out, "checkpoint");
  if (existsSync(folder) && !statSync(folder).isDirectory())
    throw new UserError(
      `${folder} is a file, and checkpoints need that name. Move it, or choose another --out.`,
    );
  return folder;
}

/** The state that is on the disk. Without `resume`, one that cannot be read counts as none. */
export function findCheckpoint(out: string, { resume, force }: ResumeOptions): CheckpointState | undefined {
  const folder = folderOf(out);
  try {
    return readIndex(folder);
  } catch (error) {
    if (resume || !(force || error instanceof DamagedCheckpoint)) throw error;
    return undefined;
  }
}

/** Whether to go on from `found`. It is said, or refused, whenever work would be lost. */
function goesOn(folder: string, found: CheckpointState, now: Identity, options: ResumeOptions): boolean {
  const { resume, force, onMessage } = options;
  const then = found.identity;
  const work = `${formatSeconds(found.seconds)} of training`;
  const change = whatChanged(then, now);
  const isExact = then.release === now.release && then.backend === now.backend;
  const origin = `aec ${then.release} with ${then.backend}`;
  if (resume && change)
    throw new UserError(
      `${folder} is from another model, data or options: ${change}. Undo that to resume, or delete it to start afresh.`,
    );
  const isPrecious = found.seconds >= PRECIOUS_SECONDS;
  // Going on gives what starting afresh would, sooner.
  if (resume || (isPrecious && !change && isExact)) {
    const caveat = isExact
      ? ""
      : ` It is from ${origin}, so the result will differ a little from an unbroken run's.`;
    onMessage?.(`Resuming after ${work}, from ${folder}.${caveat}`);
    return true;
  }
  if (isPrecious && !force)
    throw new UserError(
      change
        ? `${folder} holds ${work} that would be lost, since ${change}. Undo that and add --resume, choose another --out, or add --force.`
        : `${folder} holds ${work}, by ${origin}, that would be lost. Add --resume to go on, or --force to start afresh.`,
    );
  onMessage?.(`Starting afresh, in place of the ${work} in ${folder}.`);
  return false;
}

/** A compile that is killed just after this must be able to write the same bundle again, without --force. */
export async function publish(
  out: string,
  { files, manifest }: Finished,
  force: boolean,
  checkpoint: Checkpoint,
): Promise<void> {
  checkpoint.throwIfStopped();
  if (manifest.name) checkpoint.expectBundle(manifest.name);
  await writeFolder(out, files, force, manifest.name);
}

/** Runs `work` as the only compile into `out`. The checkpoint is removed on success, and kept if it could be of use. */
export function withCheckpoint<Result>(
  out: string,
  identity: Identity,
  options: ResumeOptions,
  work: (checkpoint: Checkpoint) => Promise<Result>,
): Promise<Result> {
  const { signal, onMessage } = options;
  return asOnlyWriter(out, async () => {
    const [folder, found] = [folderOf(out), findCheckpoint(out, options)];
    if (options.resume && !found) onMessage?.(`There is no checkpoint in ${folder}. Starting afresh.`);
    const state =
      found && goesOn(folder, found, identity, options) ? found : { identity, seconds: 0, phases: {} };
    const checkpoint = new Checkpoint(folder, state, found, options);
    const save = (): void => checkpoint.save();
    signal?.addEventListener("abort", save);
    try {
      const result = await work(checkpoint);
      checkpoint.discard();
      return result;
    } catch (error) {
      // Resuming would only diverge again.
      if (error instanceof Diverged) checkpoint.discard();
      else if (checkpoint.isWorthSaving) save();
      if (checkpoint.isSaved && !signal?.aborted && !(error instanceof UserError))
        onMessage?.(`The training so far is in ${folder}. Add --resume to go on from it.`);
      throw error;
    } finally {
      signal?.removeEventListener("abort", save);
    }
  });
}
