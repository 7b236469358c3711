/** Whether a backup still holds what it kept. Nothing here changes a file. */

import { join } from "node:path";
import type { KsegError } from "../../base/errors.js";
import { refusal } from "../../base/errors.js";
import { LEADER_EPOCH_FILE, parseOffsetFileName } from "../../codec/files/names.js";
import type { Context } from "../../io/context.js";
import type { FileInfo } from "../../io/disk.js";
import type { Damage } from "../../log/damage.js";
import { isSpareRoom, STOP } from "../../log/damage.js";
import { Log } from "../../log/log.js";
import type { LogFile } from "../../log/segment.js";
import { batchesIn } from "../../log/walk.js";
import { checksumsOf } from "../engine/backup/checksums.js";
import type { Manifest, OriginalFile } from "../engine/backup/manifest.js";
import { baseOffsetOfLog, CHECKSUM_BLOCK_BYTES, originalLogsOf } from "../engine/backup/manifest.js";
import { isUntouched } from "../engine/backup/unchanged.js";

/** One partition's folder. */
export interface FoundBackup {
  readonly folder: string;
  readonly manifest: Manifest;
}

export interface Backup extends FoundBackup {
  /** The files that are there and sound, by name. */
  readonly kept: ReadonlyMap<string, FileInfo>;
  /** Indexes and snapshots that were kept, and are missing or damaged. */
  readonly lost: ReadonlySet<string>;
}

const REMEDY =
  "put an intact copy of this file in the backup, or leave the partition as it is and read the backup with `kseg dump`";

const damaged = (file: string, problem: string, position?: number): KsegError =>
  refusal({ code: "backup-damaged", file, position, problem, remedy: REMEDY });

/** Refuses if a file is missing or damaged that cannot be rebuilt from the logs. */
export async function checkBackup(context: Context, { folder, manifest }: FoundBackup): Promise<Backup> {
  const kept = new Map<string, FileInfo>();
  const lost = new Set<string>();
  for (const original of manifest.files) {
    const path = join(folder, original.name);
    const info = context.disk.stat(path);
    if (!info && !original.isKept) continue;
    const fault = info
      ? await findFault(context, path, info, original)
      : damaged(path, "the backup has lost this file");
    if (info && !fault) kept.set(original.name, info);
    else if (isDerived(original.name)) lost.add(original.name);
    // A broker would only have deleted a leftover.
    else if (!parseOffsetFileName(original.name)?.leftover) throw fault;
  }
  const last = originalLogsOf(manifest).at(-1);
  if (last && kept.has(last.name)) {
    const path = join(folder, last.name);
    const { storedOffset: offset } = await (await Log.ofFile(context, path, { directory: folder })).end();
    if (offset !== manifest.logEndOffset) {
      throw damaged(path, `the backup's copy ends at offset ${offset}, not ${manifest.logEndOffset}`);
    }
  }
  return { folder, manifest, kept, lost };
}

const isDerived = (name: string): boolean => /^\d{20}\.(index|timeindex|txnindex|snapshot)$/.test(name);

async function findFault(context: Context, path: string, { size }: FileInfo, original: OriginalFile) {
  const baseOffset = baseOffsetOfLog(original.name);
  // Between two runs that share the backup, a broker may add to the leader epochs before they are kept.
  const mayGrow = original.name === LEADER_EPOCH_FILE;
  const isJudgedBySize = baseOffset !== undefined || !original.checksums;
  const hasWrongSize = isJudgedBySize && (mayGrow ? size < original.size : size !== original.size);
  if (hasWrongSize) return damaged(path, `the backup's copy has ${size} bytes, but the original had ${original.size}`);
  return original.checksums && compare(context, path, original.checksums, baseOffset);
}

/** Given a log's base offset, the error has the position of the damaged batch. */
async function compare(context: Context, path: string, expected: readonly number[], baseOffset?: number) {
  const actual = await checksumsOf(context, path);
  const block = [...expected, undefined].findIndex((checksum, slot) => checksum !== actual[slot]);
  if (block < 0) return undefined;
  const start = block * CHECKSUM_BLOCK_BYTES;
  const end = Math.min(start + CHECKSUM_BLOCK_BYTES, context.disk.stat(path)?.size ?? 0);
  const damage = baseOffset === undefined ? undefined : await findDamage(context, { path, baseOffset }, start, end);
  const range = end > start ? `, within bytes ${start} to ${end - 1}` : "";
  return damaged(path, `the backup's copy has changed since it was kept${range}`, damage?.position ?? start);
}

/** For the logs among `restored` that were kept unread, and so have no checksums. Gives warnings of damage of unknown age. */
export async function checkUnreadLogs(
  log: Log,
  { folder, manifest }: Backup,
  restored: ReadonlySet<string>,
): Promise<string[]> {
  const { context } = log;
  const current = new Map(log.segments.map((segment) => [segment.baseOffset, segment]));
  const originals = originalLogsOf(manifest);
  const warnings: string[] = [];
  for (const [slot, original] of originals.entries()) {
    const { name, baseOffset, checksums } = original;
    if (checksums || !restored.has(name)) continue;
    const path = join(folder, name);
    const damage = await findDamage(context, { path, baseOffset, nextBaseOffset: originals[slot + 1]?.baseOffset });
    const segment = current.get(baseOffset);
    // A run that stopped between keeping a log and deleting it has left the original to compare with.
    if (segment && isUntouched(original, segment.info) && (damage || !(await findDamage(context, segment)))) {
      const fault = await compare(context, path, await checksumsOf(context, segment.path), baseOffset);
      if (fault) throw fault;
    } else if (damage) {
      warnings.push(
        `${path} is damaged at position ${damage.position}, and may have been when it was kept. It is restored as it is: run \`kseg repair\` afterwards.`,
      );
    }
  }
  return warnings;
}

/** The first that reaches into the range. */
async function findDamage(
  context: Context,
  file: LogFile,
  start = 0,
  toPosition?: number,
): Promise<Damage | undefined> {
  let found: Damage | undefined;
  const onDamage = (damage: Damage) => {
    if (damage.position + damage.size <= start || isSpareRoom(file, damage)) return;
    found = damage;
    return STOP;
  };
  await batchesIn(context, file, onDamage, { toPosition, ignoresOrder: true }).each();
  return found;
}
