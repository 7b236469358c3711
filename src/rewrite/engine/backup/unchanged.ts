/** Whether a partition is still as a backed-up change, or part of its undo, left it. */

import { basename, join } from "node:path";
import { MiB } from "../../../base/bytes.js";
import { refusal } from "../../../base/errors.js";
import { offsetFileName, PARTITION_METADATA_FILE } from "../../../codec/files/names.js";
import type { Context } from "../../../io/context.js";
import type { FileInfo } from "../../../io/disk.js";
import { FileWindow } from "../../../io/file-window.js";
import { unlessMalformed } from "../../../log/damage.js";
import { checkpointedOffset } from "../../../log/location.js";
import type { Log } from "../../../log/log.js";
import { digestOf } from "./checksums.js";
import type { Manifest, OriginalFile } from "./manifest.js";
import { originalLogsOf } from "./manifest.js";
import { isOutlined } from "./outline.js";

/** Refuses a partition whose records have been changed by anything but the runs that share this backup, or an erasure of both. */
export async function requireUnchanged(log: Log, folder: string, manifest: Manifest): Promise<void> {
  const change = (await findBrokerChange(log, folder, manifest)) ?? (await findRewrite(log, folder, manifest));
  if (change === undefined) return;
  throw refusal({
    code: "moved-on",
    file: log.directory,
    problem: `the partition has changed since the backup in ${folder}: ${change}`,
    remedy: "the backup's records can still be read with `kseg dump`; for a new backup, use a new directory",
  });
}

export const isUntouched = (original: OriginalFile, info: FileInfo | undefined): boolean =>
  info?.size === original.size && info.mtimeMicros === original.mtimeMicros;

/**
 * kseg gives each log that it writes the mtime of one that it replaces, and a broker that appends sets a new one. So no
 * record has been added as long as every log with content has one of the original mtimes, and the log ends no later.
 */
async function findBrokerChange(log: Log, folder: string, manifest: Manifest): Promise<string | undefined> {
  const { disk } = log.context;
  const isKept = ({ name }: OriginalFile) => disk.stat(join(folder, name)) !== undefined;
  const originals = originalLogsOf(manifest);
  const current = new Map(log.segments.map((segment) => [segment.baseOffset, segment]));
  for (const original of originals) {
    const segment = current.get(original.baseOffset);
    if (isKept(original) || isUntouched(original, segment?.info)) continue;
    if (!segment || !(await isOutlined(log.context, segment, manifest)))
      return `${original.name} has changed or is missing`;
  }
  const topicId = manifest.files.find(({ name }) => name === PARTITION_METADATA_FILE);
  if (topicId && !isKept(topicId) && !isUntouched(topicId, disk.stat(join(log.directory, topicId.name)))) {
    return "its topic id has been written again";
  }
  const mtimes = new Set(originals.map(({ mtimeMicros }) => mtimeMicros));
  for (const { path, info } of log.segments) {
    if (info.size === 0 || mtimes.has(info.mtimeMicros)) continue;
    // A cut that was stopped before it could put the mtime back has added nothing either.
    if (!(await startsWith(log.context, join(folder, basename(path)), path)))
      return `${basename(path)} has been written to`;
  }
  const { storedOffset: end } = await log.end();
  if (end > manifest.maxLogEndOffset) return `it ends at offset ${end}, not ${manifest.logEndOffset}`;
  // Putting the old log start back would serve again what has been deleted since.
  if (manifest.maxLogStartOffset === undefined) return undefined;
  const start = unlessMalformed(() => checkpointedOffset(log, "logStart")) ?? 0;
  return start > manifest.maxLogStartOffset ? `the records below offset ${start} have been deleted` : undefined;
}

/** A later kseg command keeps the mtimes, so only contents show it. Each log must be an original, or as the last run left it. */
async function findRewrite(log: Log, folder: string, manifest: Manifest): Promise<string | undefined> {
  if (!hasResult(manifest)) return undefined;
  const { context } = log;
  const originals = originalLogsOf(manifest);
  const toCheck = new Map(log.segments.map((segment) => [segment.baseOffset, segment]));
  const present = new Set(toCheck.keys());
  for (const { name, baseOffset, size, checksums, replacedBy = [] } of originals) {
    const segment = toCheck.get(baseOffset);
    // A run notes the checksums of each log that it rewrites, so only those need more than their size to be told apart.
    const isRewritten = checksums !== undefined && context.disk.stat(join(folder, name)) !== undefined;
    if (
      segment?.info.size === size &&
      (!isRewritten || (await startsWith(context, join(folder, name), segment.path)))
    ) {
      toCheck.delete(baseOffset);
      continue;
    }
    const gone = replacedBy.find((newLog) => !present.has(newLog.baseOffset));
    if (gone) return `${offsetFileName(gone.baseOffset, "log")} has been removed`;
  }
  const digests = new Map(
    originals.flatMap(({ replacedBy = [] }) => replacedBy.map((it) => [it.baseOffset, it.digest])),
  );
  for (const [baseOffset, segment] of toCheck) {
    const isAsLeft = (await digestOf(context, segment)) === (digests.get(baseOffset) ?? 0);
    if (!isAsLeft && !(await isOutlined(context, segment, manifest)))
      return `${basename(segment.path)} has been rewritten`;
  }
  return undefined;
}

/** False for a run that was stopped, and for a backup by a kseg that did not note what its runs left. */
export const hasResult = (manifest: Manifest): boolean =>
  originalLogsOf(manifest).every(({ replacedBy }) => replacedBy);

/** Whether the file at `path` exists and begins with all the bytes of the one at `prefixPath`. */
export async function startsWith(context: Context, path: string, prefixPath: string): Promise<boolean> {
  if (!context.disk.stat(path)) return false;
  const whole = new FileWindow(context.disk.open(path));
  try {
    const prefix = new FileWindow(context.disk.open(prefixPath));
    try {
      for (let position = 0; position < prefix.size; position += MiB) {
        const length = Math.min(MiB, prefix.size - position);
        const [a, b] = [whole.cover(position, length), prefix.cover(position, length)];
        if (a < 0 || b < 0 || whole.bytes.compare(prefix.bytes, b, b + length, a, a + length) !== 0) return false;
        await context.pace(0, 2 * length);
      }
      return true;
    } finally {
      prefix.close();
    }
  } finally {
    whole.close();
  }
}
