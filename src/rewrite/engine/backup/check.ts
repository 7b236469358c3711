/** Whether a backup still belongs to the partition as it is now. */

import { basename, join } from "node:path";
import { MiB } from "../../../base/bytes.js";
import { refusal } from "../../../base/errors.js";
import { offsetFileName, PARTITION_METADATA_FILE, parseOffsetFileName } from "../../../codec/files/names.js";
import type { Context } from "../../../io/context.js";
import { FileWindow } from "../../../io/file-window.js";
import { checkpointedOffset } from "../../../log/location.js";
import { logEndOffset, type Partition } from "../../../log/log.js";
import { describeSegments } from "../../../log/segment.js";
import type { Manifest, OriginalFile } from "./manifest.js";

export function baseOffsetOfLog(name: string): number | undefined {
  const offset = parseOffsetFileName(name)?.offset;
  return offset !== undefined && name === offsetFileName(offset, "log") ? offset : undefined;
}

/**
 * kseg gives each log that it writes the mtime of one that it replaces, and a broker that appends sets a new one. So no
 * record has been added as long as every log with content has one of the original mtimes, and the log ends no later.
 */
export async function requireUnmoved(
  context: Context,
  partition: Partition,
  folder: string,
  manifest: Manifest,
): Promise<void> {
  const { disk } = context;
  const movedOn = (problem: string) =>
    refusal({
      code: "moved-on",
      file: partition.directory,
      problem: `the partition has moved on since the backup in ${folder}: ${problem}`,
      remedy: `the backup's records can still be read with \`kseg dump\`; for a new backup, use a new directory`,
    });
  const logs = manifest.files.filter(({ name }) => baseOffsetOfLog(name) !== undefined);
  const current = new Map(
    partition.segments.map((segment) => [offsetFileName(segment.baseOffset, "log"), segment.info]),
  );
  const isSame = (original: OriginalFile, info?: { size: number; mtimeMicros: number }) =>
    info?.size === original.size && info.mtimeMicros === original.mtimeMicros;

  for (const original of manifest.files) {
    const kept = disk.stat(join(folder, original.name));
    const isLog = baseOffsetOfLog(original.name) !== undefined;
    if (kept && kept.size !== original.size && isLog) {
      const problem = `the backup's copy has ${kept.size} bytes, but the original had ${original.size}`;
      throw damaged(join(folder, original.name), problem);
    }
    if (kept) continue;
    if (isLog && !isSame(original, current.get(original.name))) throw movedOn(`${original.name} has changed or gone`);
    if (
      original.name === PARTITION_METADATA_FILE &&
      !isSame(original, disk.stat(join(partition.directory, original.name)))
    ) {
      throw movedOn("its topic id has been written anew");
    }
  }
  const mtimes = new Set(logs.map((log) => log.mtimeMicros));
  for (const { path, info } of partition.segments) {
    if (info.size === 0 || mtimes.has(info.mtimeMicros)) continue;
    // A cut that was stopped before it could put the mtime back has added nothing either.
    if (!(await startsWith(context, join(folder, basename(path)), path)))
      throw movedOn(`${basename(path)} has been written to`);
  }
  const end = await logEndOffset(context, partition);
  if (end > manifest.maxLogEndOffset) throw movedOn(`it ends at offset ${end}, not ${manifest.logEndOffset}`);
  // Putting the old log start back would serve again what has been deleted since.
  const { maxLogStartOffset } = manifest;
  if (maxLogStartOffset === undefined) return;
  const start = checkpointedOffset(partition, "logStart") ?? 0;
  if (start > maxLogStartOffset) throw movedOn(`the records below offset ${start} have been deleted`);
}

/** Restoring a last log that has been damaged in the backup would make the log end elsewhere. */
export async function requireOriginalEnd(
  context: Context,
  partition: Partition,
  folder: string,
  manifest: Manifest,
): Promise<void> {
  const base = manifest.files.flatMap(({ name }) => baseOffsetOfLog(name) ?? []).at(-1);
  const keptPath = (baseOffset: number, part: string) => {
    const path = join(folder, offsetFileName(baseOffset, part));
    return context.disk.stat(path) && path;
  };
  const segments = describeSegments(context, base === undefined ? [] : [base], keptPath);
  if (segments.length === 0) return;
  const end = await logEndOffset(context, partition.with({ segments }));
  if (end !== manifest.logEndOffset)
    throw damaged(segments[0].path, `the backup's copy ends at offset ${end}, not ${manifest.logEndOffset}`);
}

const damaged = (file: string, problem: string) =>
  refusal({ code: "backup-damaged", file, problem, remedy: "restore the partition from a replica" });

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
