/**
 * A backup has a folder for each partition. That holds the files that were replaced or removed, under their own names, and
 * `kseg-backup.json`, which describes the partition as it was. A later kseg must go on reading every version.
 */

import { basename, join } from "node:path";
import { MiB } from "../../../base/bytes.js";
import { MalformedError, refusal } from "../../../base/errors.js";
import { crc32 } from "../../../codec/crc.js";
import {
  CHECKPOINT_FILES,
  type CheckpointKind,
  offsetFileName,
  parseOffsetFileName,
} from "../../../codec/files/names.js";
import type { Disk } from "../../../io/disk.js";
import { decodeFile, ownershipIn, replaceFile } from "../../../io/files.js";
import type { Log } from "../../../log/log.js";
import type { EmptyCheckpoint } from "../../../log/log-directory.js";

export const MANIFEST_FILE = "kseg-backup.json";
const VERSION = 1;
export const CHECKSUM_BLOCK_BYTES = 16 * MiB;

export interface OriginalFile {
  readonly name: string;
  readonly size: number;
  readonly mtimeMicros: number;
  /** The CRC-32C of each block: of a log before anything rewrites it, of another kept file when the run ends. */
  readonly checksums?: readonly number[];
  /** Set when a run ends, so that a file which the backup has lost can be told from one that it never needed. */
  readonly isKept?: boolean;
  /** The new logs that start within this log's offsets. Every log has the list once a run has ended, and none during one. */
  readonly replacedBy?: readonly NewLog[];
  /** Set while `erase` replaces the kept file. These values apply as soon as the new file has lost its staged name. */
  readonly staged?: Pick<OriginalFile, "size" | "checksums">;
}

/** A log of the partition, by the offsets that it holds. See `outlinesOf`. */
export interface LogOutline {
  readonly baseOffset: number;
  readonly digest: number;
  readonly markers: number;
}

export interface NewLog {
  readonly baseOffset: number;
  /** See `digestOf`. */
  readonly digest: number;
}

export interface OriginalCheckpoint {
  /** The partition's line, if it had one. */
  readonly offset?: number;
  readonly whenEmpty?: EmptyCheckpoint;
}

export interface Manifest {
  /** The partition directory, as an absolute path. */
  readonly source: string;
  /** The log reached this far, before or after the change. Anything beyond is a broker's. */
  readonly maxLogEndOffset: number;
  readonly logEndOffset: number;
  /** The log started no later than here, before or after the change. Older backups lack it if the start stayed. */
  readonly maxLogStartOffset?: number;
  /** Set if a kept log may be damaged, or overlap the next. */
  readonly holdsDamage?: boolean;
  /** All files that the partition had, whether or not they came to be kept. */
  readonly files: readonly OriginalFile[];
  readonly checkpoints: Readonly<Partial<Record<CheckpointKind, OriginalCheckpoint>>>;
  /** Set by `erase` on the backup: the partition's logs as they were then, and as the same erasure leaves them. */
  readonly outlines?: readonly LogOutline[];
}

export const stagedNameOf = (name: string): string => `${name}.cleaned`;

export function baseOffsetOfLog(name: string): number | undefined {
  const offset = parseOffsetFileName(name)?.offset;
  return offset !== undefined && name === offsetFileName(offset, "log") ? offset : undefined;
}

export interface OriginalLog extends OriginalFile {
  readonly baseOffset: number;
}

/** Oldest first. */
export const originalLogsOf = ({ files }: Manifest): OriginalLog[] =>
  files.flatMap((file) => {
    const baseOffset = baseOffsetOfLog(file.name);
    return baseOffset === undefined ? [] : [{ ...file, baseOffset }];
  });

export const encodeManifest = (manifest: Manifest): Buffer =>
  Buffer.from(`${JSON.stringify({ version: VERSION, ...manifest, checksum: checksumOf(manifest) }, null, 1)}\n`);

export function writeManifest({ context: { disk }, directory }: Log, folder: string, manifest: Manifest): void {
  replaceFile(disk, join(folder, MANIFEST_FILE), encodeManifest(manifest), ownershipIn(disk, directory));
}

/** `source` is left out, so that it can be edited when a partition has moved, and `outlines`, which an older kseg ignores. */
function checksumOf(manifest: Omit<Manifest, "source">): number {
  const { logEndOffset, maxLogEndOffset, files, checkpoints, maxLogStartOffset = null, holdsDamage = false } = manifest;
  const fields = [logEndOffset, maxLogEndOffset, files, checkpoints, maxLogStartOffset, holdsDamage];
  const bytes = Buffer.from(JSON.stringify(fields));
  return crc32(bytes, 0, bytes.length);
}

/** Undefined if the folder has none. */
export function readManifest(disk: Disk, folder: string): Manifest | undefined {
  const path = join(folder, MANIFEST_FILE);
  if (!disk.stat(path)) return undefined;
  const manifest = decodeFile(disk, path, decodeManifest);
  const settle = (file: OriginalFile): OriginalFile =>
    file.staged && !disk.stat(join(folder, stagedNameOf(file.name)))
      ? { ...file, size: file.staged.size, checksums: file.staged.checksums, staged: undefined }
      : file;
  return { ...manifest, files: manifest.files.map(settle) };
}

function decodeManifest(bytes: Buffer): Manifest {
  const garbled = () =>
    new MalformedError("this is not an intact backup manifest", {
      remedy: "the other files in its folder are plain segments, which can be copied back by hand",
    });
  let parsed: unknown;
  try {
    parsed = JSON.parse(bytes.toString());
  } catch {
    throw garbled();
  }
  if (!isObject(parsed) || typeof parsed.version !== "number") throw garbled();
  if (parsed.version !== VERSION) {
    throw refusal({
      code: "backup-version",
      problem: `the backup has format version ${parsed.version}`,
      remedy: "undo it with a newer kseg",
    });
  }
  const { source, maxLogStartOffset, maxLogEndOffset, logEndOffset, files, checkpoints, holdsDamage, outlines } =
    parsed;
  const isSound =
    typeof source === "string" &&
    !source.includes("\0") &&
    isCount(maxLogEndOffset) &&
    isCount(logEndOffset) &&
    (maxLogStartOffset === undefined || isCount(maxLogStartOffset)) &&
    (holdsDamage === undefined || typeof holdsDamage === "boolean") &&
    Array.isArray(files) &&
    files.every(isOriginalFile) &&
    isOptionalList(outlines, isOutline) &&
    isObject(checkpoints) &&
    Object.entries(checkpoints).every(
      ([kind, line]) => Object.hasOwn(CHECKPOINT_FILES, kind) && isOriginalCheckpoint(line),
    );
  if (!isSound) throw garbled();
  const checked = { maxLogStartOffset, maxLogEndOffset, logEndOffset, files, checkpoints, holdsDamage };
  if (parsed.checksum !== checksumOf(checked)) throw garbled();
  return { source, ...checked, outlines: outlines as Manifest["outlines"] };
}

const isObject = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null;

const isCount = (value: unknown): value is number => Number.isSafeInteger(value);

const isOptionalList = (value: unknown, isItem: (item: unknown) => boolean): boolean =>
  value === undefined || (Array.isArray(value) && value.every(isItem));

/** A name with a path in it would make `undo` write outside the partition. */
const isPlainName = (name: unknown): boolean =>
  typeof name === "string" && name === basename(name) && !/^\.{0,2}$|\0/.test(name);

const isOriginalFile = (file: unknown): file is OriginalFile =>
  isObject(file) &&
  isPlainName(file.name) &&
  isCount(file.size) &&
  typeof file.mtimeMicros === "number" &&
  isOptionalList(file.checksums, isCount) &&
  (file.staged === undefined ||
    (isObject(file.staged) && isCount(file.staged.size) && isOptionalList(file.staged.checksums, isCount))) &&
  isOptionalList(file.replacedBy, (log) => isObject(log) && isCount(log.baseOffset) && isCount(log.digest));

const isOutline = (log: unknown): boolean => isObject(log) && [log.baseOffset, log.digest, log.markers].every(isCount);

const isOriginalCheckpoint = (line: unknown): boolean =>
  isObject(line) &&
  (line.offset === undefined || isCount(line.offset)) &&
  [undefined, "absent", "no-bytes"].includes(line.whenEmpty as string);
