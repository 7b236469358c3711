/** Makes again, from the original logs, the indexes and the snapshot that a backup has lost. */

import { join } from "node:path";
import { offsetFileName, parseOffsetFileName } from "../../codec/files/names.js";
import { encodeProducerSnapshot } from "../../codec/files/producer-snapshot.js";
import { type AbortedTransaction, txnIndexBytes } from "../../codec/index/txn-index.js";
import { readFile } from "../../io/files.js";
import type { Log } from "../../log/log.js";
import { loadProducerState } from "../../log/producer-state.js";
import { abortsWithin, describeSegments, INDEX_PARTS } from "../../log/segment.js";
import { originalLogsOf } from "../engine/backup/manifest.js";
import { buildIndexes } from "../engine/index-task.js";
import type { FileSource } from "../engine/plan.js";
import type { Backup } from "./check.js";

/** Kafka's default. Any interval gives a valid index. */
const INDEX_INTERVAL_BYTES = 4096;

export interface Rebuilt {
  readonly files: ReadonlyMap<string, FileSource>;
  readonly warnings: readonly string[];
}

/** `present` has the paths of the partition's files, and `stale` the names of the kept ones that are to be restored. */
export async function planRebuilds(
  log: Log,
  { folder, manifest, kept, lost }: Backup,
  present: ReadonlyMap<string, string>,
  stale: ReadonlySet<string>,
): Promise<Rebuilt> {
  const { context } = log;
  const pathOf = (name: string) => (kept.has(name) ? join(folder, name) : present.get(name));
  const bases = originalLogsOf(manifest).map(({ baseOffset }) => baseOffset);
  const snapshots = manifest.files.flatMap(({ name }) => {
    const parsed = parseOffsetFileName(name);
    return parsed?.part === "snapshot" && !parsed.leftover ? [{ name, offset: parsed.offset, path: pathOf(name) }] : [];
  });
  const original = log.with({
    segments: describeSegments(context, bases, (base, part) =>
      part === "log" ? pathOf(offsetFileName(base, part)) : undefined,
    ),
    snapshots: snapshots.flatMap(({ offset, path }) => (path === undefined ? [] : [{ offset, path }])),
  });

  const files = new Map<string, FileSource>();
  let aborts: AbortedTransaction[] | undefined;
  const names = new Set(manifest.files.map(({ name }) => name));
  for (const segment of original.segments) {
    const isRestored = stale.has(offsetFileName(segment.baseOffset, "log"));
    for (const part of INDEX_PARTS) {
      const name = offsetFileName(segment.baseOffset, part);
      // A log's indexes are always kept with it, whether or not the manifest says so.
      if (!names.has(name) || kept.has(name) || !(isRestored || lost.has(name))) continue;
      const path = isRestored ? undefined : present.get(name);
      if (part === "txnindex") {
        aborts ??= (await original.transactions()).deriveIndexEntries();
        const bytes = txnIndexBytes(abortsWithin(segment, aborts));
        if (path === undefined || !readFile(context.disk, path).equals(bytes)) files.set(name, async () => bytes);
      } else if (path === undefined) {
        const options = { intervalBytes: INDEX_INTERVAL_BYTES, skipsDamage: true };
        files.set(name, async () => (await buildIndexes(context, segment, options))[part]);
      }
    }
  }

  const missing = snapshots.filter(({ path }) => path === undefined);
  const newest = missing.find((snapshot) => snapshot === snapshots.at(-1) && snapshot.offset <= manifest.logEndOffset);
  if (newest) {
    const bytes = encodeProducerSnapshot((await loadProducerState(original, newest.offset)).entries());
    files.set(newest.name, async () => bytes);
  }
  const leftOut = missing.filter((snapshot) => snapshot !== newest).map(({ name }) => name);
  const warn = (affected: string[], outcome: string) =>
    affected.length === 0 ? [] : [`Missing or damaged in the backup, and ${outcome}: ${summarize(affected)}.`];
  return {
    files,
    warnings: [
      ...warn([...files.keys()], "rebuilt from the logs"),
      ...warn(files.size + stale.size > 0 ? leftOut : [], "left out, since a broker can do without an older snapshot"),
    ],
  };
}

const summarize = (names: string[]): string =>
  names.slice(0, 3).join(", ") + (names.length > 3 ? ` and ${names.length - 3} more` : "");
