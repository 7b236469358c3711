/** Whether a kept log still has the bytes that it was kept with. Its batches' own CRCs cannot tell old damage from new. */

import { basename } from "node:path";
import { MiB } from "../../../base/bytes.js";
import { type KsegError, refusal } from "../../../base/errors.js";
import { crc32c } from "../../../codec/crc.js";
import type { Context } from "../../../io/context.js";
import { diskError } from "../../../io/disk.js";
import { FileWindow } from "../../../io/file-window.js";
import type { Damage } from "../../../log/damage.js";
import { isUnwrittenTail, STOP } from "../../../log/damage.js";
import type { Partition } from "../../../log/log.js";
import { scanSegment } from "../../../log/reader/segment-reader.js";
import type { LogFile, Segment } from "../../../log/segment.js";
import type { Plan } from "../plan.js";
import { CHECKSUM_BLOCK_BYTES, type OriginalFile } from "./manifest.js";

/** A log that is only deleted stays unread, so that `retain` needs no more than to link it. */
export async function addChecksums(
  context: Context,
  { segments }: Partition,
  { steps, mendsDamage }: Plan<unknown>,
  files: readonly OriginalFile[],
): Promise<OriginalFile[]> {
  // Which segments are merged is not known until the others have been rewritten.
  const rewritten = steps.some(({ kind }) => kind === "merge")
    ? segments
    : steps.flatMap((step) =>
        step.kind === "replace" || step.kind === "cut" || (step.kind === "delete" && mendsDamage) ? [step.segment] : [],
      );
  const bases = new Set(rewritten.map(({ baseOffset }) => baseOffset));
  const byName = new Map(segments.filter((it) => bases.has(it.baseOffset)).map((it) => [basename(it.path), it]));
  const result: OriginalFile[] = [];
  for (const file of files) {
    const segment = byName.get(file.name);
    const isDue = !file.checksums && isUntouched(file, segment);
    result.push(isDue ? { ...file, checksums: await checksumsOf(context, segment.path) } : file);
  }
  return result;
}

/** Holds only for a file without checksums, since a rewrite may keep both size and mtime. */
const isUntouched = (original: OriginalFile, segment: Segment | undefined): segment is Segment =>
  segment?.info.size === original.size && segment.info.mtimeMicros === original.mtimeMicros;

/** Refuses a log that has changed since it was kept. Gives a warning for damage whose age nothing tells. */
export async function checkKeptLog(
  context: Context,
  kept: LogFile,
  original: OriginalFile,
  current: Segment | undefined,
): Promise<string | undefined> {
  let expected = original.checksums;
  // A run that stopped between keeping a log and deleting it has left the original to compare with.
  if (!expected && isUntouched(original, current)) {
    const isBetter = (await findDamage(context, current)) && !(await findDamage(context, kept));
    if (!isBetter) expected = await checksumsOf(context, current.path);
  }
  if (!expected) {
    const damage = await findDamage(context, kept);
    return (
      damage &&
      `${kept.path} is damaged at position ${damage.position}, and may have been when it was kept. It comes back as it is, for \`kseg repair\` to mend.`
    );
  }
  const block = (await checksumsOf(context, kept.path)).findIndex((checksum, slot) => checksum !== expected[slot]);
  if (block >= 0) throw await changedIn(context, kept, block * CHECKSUM_BLOCK_BYTES, original.size);
  return undefined;
}

async function changedIn(context: Context, kept: LogFile, start: number, size: number): Promise<KsegError> {
  const end = Math.min(start + CHECKSUM_BLOCK_BYTES, size);
  const damage = await findDamage(context, kept, start, end);
  return refusal({
    code: "backup-damaged",
    file: kept.path,
    position: damage?.position ?? start,
    problem: `the backup's copy has changed since it was kept, within bytes ${start} to ${end - 1}`,
    remedy:
      "put a sound copy of this file in the backup, or leave the partition as it is and read the backup with `kseg dump`",
  });
}

/** The first that reaches into the range. */
async function findDamage(context: Context, log: LogFile, start = 0, to?: number): Promise<Damage | undefined> {
  let found: Damage | undefined;
  const onDamage = (damage: Damage) => {
    if (damage.position + damage.size <= start || (damage.kind === "zeros" && isUnwrittenTail(log, damage))) return;
    found = damage;
    return STOP;
  };
  await scanSegment(context, log, () => {}, { to, onDamage });
  return found;
}

async function checksumsOf(context: Context, path: string): Promise<number[]> {
  const window = new FileWindow(context.disk.open(path));
  try {
    const checksums: number[] = [];
    for (let position = 0, { size } = window; position < size; position += MiB) {
      const length = Math.min(MiB, size - position);
      const start = window.cover(position, length);
      if (start < 0) throw diskError("EIO", "read", path);
      const block = Math.floor(position / CHECKSUM_BLOCK_BYTES);
      checksums[block] = crc32c(window.bytes, window.view, start, start + length, checksums[block]);
      await context.pace(0, length);
    }
    return checksums;
  } finally {
    window.close();
  }
}
