import { join, resolve } from "node:path";
import { parseOffsetFileName } from "../../../codec/files/names.js";
import { labelOf } from "../../../log/location.js";
import type { Log } from "../../../log/log.js";
import { findSegment } from "../../../log/segment.js";
import { checksumsOf, digestOf } from "./checksums.js";
import type { NewLog, OriginalFile } from "./manifest.js";
import { originalLogsOf, readManifest, writeManifest } from "./manifest.js";
import { hasResult } from "./unchanged.js";

/**
 * Notes in the manifest which files were kept and what the run has left, so that `undo` can tell if either changes. A run
 * that finds nothing to do does this too, since the one before may have been killed just short of it.
 */
export async function finishBackup(log: Log, directory: string): Promise<void> {
  const { context } = log;
  const folder = join(directory, labelOf(log));
  const manifest = readManifest(context.disk, folder);
  if (manifest?.source !== resolve(log.directory)) return;
  if (hasResult(manifest)) return context.disk.syncDirectory(folder);

  const isKept = (name: string) => context.disk.stat(join(folder, name)) !== undefined;
  const originals = originalLogsOf(manifest);
  const newLogs = new Map(originals.map(({ name }): [string, NewLog[]] => [name, []]));
  for (const segment of log.segments) {
    const { baseOffset } = segment;
    const original = originals[Math.max(findSegment(originals, baseOffset), 0)];
    if (segment.info.size === 0 || (original.baseOffset === baseOffset && !isKept(original.name))) continue;
    newLogs.get(original.name)?.push({ baseOffset, digest: await digestOf(context, segment) });
  }
  const files: OriginalFile[] = [];
  for (const file of manifest.files) {
    const replacedBy = newLogs.get(file.name);
    const isNewlyKept = !file.isKept && isKept(file.name);
    const needsChecksums = isNewlyKept && !replacedBy && !parseOffsetFileName(file.name)?.leftover;
    const checksums = needsChecksums ? await checksumsOf(context, join(folder, file.name)) : file.checksums;
    files.push({ ...file, checksums, isKept: isNewlyKept || file.isKept, replacedBy });
  }
  writeManifest(log, folder, { ...manifest, files });
}
