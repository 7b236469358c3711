/**
 * A backup has a folder for each partition. That holds the files that were replaced or removed, under their own names, and
 * `kseg-backup.json`, which describes the partition as it was. A later kseg must go on reading every version.
 */
import { basename, join } from "node:path";
import { MiB } from "../../../base/bytes.js";
import { MalformedError, refusal } from "../../../base/errors.js";
import { crc32 } from "../../../codec/crc.js";
import { CHECKPOINT_FILES, type CheckpointKind } from "../../../codec/files/names.js";
import type { Disk } from "../../../io/disk.js";
import { decodeFile } from "../../../io/files.js";
import type { EmptyCheckpoint } from "../../../log/log-directory.js";

export const MANIFEST_FILE = "kseg-backup.json";
const VERSION = 1;
export const CHECKSUM_BLOCK_BYTES = 16 * MiB;

export interface OriginalFile {
  readonly name: string;
  readonly size: number;
  readonly mtimeMicros: number;
  /** The CRC-32C of each block of a log, noted before anything rewrites it. */
  readonly checksums?: readonly number[];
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
  /** The log started no later than here, before or after the change. Absent if the change left the start alone. */
  readonly maxLogStartOffset?: number;
  /** Set if a kept log may be damaged, or overlap the next. */
  readonly holdsDamage?: boolean;
  /** All files that the partition had, whether or not they came to be kept. */
  readonly files: readonly OriginalFile[];
  readonly checkpoints: Readonly<Partial<Record<CheckpointKind, OriginalCheckpoint>>>;
}

export const encodeManifest = (manifest: Manifest): Buffer =>
  Buffer.from(`${JSON.stringify({ version: VERSION, ...manifest, checksum: checksumOf(manifest) }, null, 1)}\n`);

/** `source` is left out, so that it can be edited when a partition has moved. */
function checksumOf(manifest: Omit<Manifest, "source">): number {
  const { logEndOffset, maxLogEndOffset, files, checkpoints, maxLogStartOffset = null, holdsDamage = false } = manifest;
  const fields = [logEndOffset, maxLogEndOffset, files, checkpoints, maxLogStartOffset, holdsDamage];
  const bytes = Buffer.from(JSON.stringify(fields));
  return crc32(bytes, 0, bytes.length);
}

/** Undefined if the folder has none. */
export function readManifest(disk: Disk, folder: string): Manifest | undefined {
  const path = join(folder, MANIFEST_FILE);
  return disk.stat(path) && decodeFile(disk, path, decodeManifest);
}

function decodeManifest(bytes: Buffer): Manifest {
  const garbled = () =>
    new MalformedError("this is not an intact backup manifest", {
      remedy: "the files beside it are plain segments, which can be copied back by hand",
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
  const { source, maxLogStartOffset, maxLogEndOffset, logEndOffset, files, checkpoints, holdsDamage } = parsed;
  const isSound =
    typeof source === "string" &&
    !source.includes("\0") &&
    isCount(maxLogEndOffset) &&
    isCount(logEndOffset) &&
    (maxLogStartOffset === undefined || isCount(maxLogStartOffset)) &&
    (holdsDamage === undefined || typeof holdsDamage === "boolean") &&
    Array.isArray(files) &&
    files.every(isOriginalFile) &&
    isObject(checkpoints) &&
    Object.entries(checkpoints).every(
      ([kind, line]) => Object.hasOwn(CHECKPOINT_FILES, kind) && isOriginalCheckpoint(line),
    );
  if (!isSound) throw garbled();
  const checked = { maxLogStartOffset, maxLogEndOffset, logEndOffset, files, checkpoints, holdsDamage };
  if (parsed.checksum !== checksumOf(checked)) throw garbled();
  return { source, ...checked };
}

const isObject = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null;

const isCount = (value: unknown): value is number => Number.isSafeInteger(value);

/** A name with a path in it would make `undo` write outside the partition. */
const isPlainName = (name: unknown): boolean =>
  typeof name === "string" && name === basename(name) && !/^\.{0,2}$|\0/.test(name);

const isOriginalFile = (file: unknown): file is OriginalFile =>
  isObject(file) &&
  isPlainName(file.name) &&
  isCount(file.size) &&
  typeof file.mtimeMicros === "number" &&
  (file.checksums === undefined || (Array.isArray(file.checksums) && file.checksums.every(isCount)));

const isOriginalCheckpoint = (line: unknown): boolean =>
  isObject(line) &&
  (line.offset === undefined || isCount(line.offset)) &&
  [undefined, "absent", "no-bytes"].includes(line.whenEmpty as string);
