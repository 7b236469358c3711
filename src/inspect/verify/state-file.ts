/**
 * The file of `verify --state`: two lines, which later releases must go on reading.
 *
 *   kseg-verify-state VERSION SHA256     the checksum is that of all that follows this line
 *   [{"path": ..., ...}, ...]            a `StateEntry` for each segment, as JSON, with `producerDigest` in base64
 *
 * It only saves work, so one that cannot be used is replaced. Its first word says that it is ours to replace.
 */

import { createHash, randomUUID } from "node:crypto";
import { dirname } from "node:path";
import { MiB } from "../../base/bytes.js";
import { refusal, usageError } from "../../base/errors.js";
import type { Context } from "../../io/context.js";
import type { Disk } from "../../io/disk.js";
import { ownershipIn, readFile, readFully, realPathOf, replaceFile, using } from "../../io/files.js";
import { requireOutsideData } from "../../log/log-directory.js";
import { isDigest } from "../../log/producer-digest.js";
import type { SegmentReport } from "./segment.js";

const SIGNATURE = "kseg-verify-state ";
const VERSION = "1";
const MAX_BYTES = 256 * MiB;

/** A segment in which nothing was found, and what the checks of its partition need of it. */
export interface StateEntry extends Omit<SegmentReport, "logFaults" | "indexFaults" | "isIntact"> {
  /** Of its `.log`, absolute. */
  readonly path: string;
  /** Of its files and of all else that the verdict depends on. */
  readonly fingerprint: string;
  /** Goes up by one with each run. The segment is read when it is a multiple of `rereadEvery`. */
  readonly turn: number;
}

export const sha256 = (text: string): string => createHash("sha256").update(text).digest("hex");

/** The real path of a state file that may be written. */
export function locateStateFile(disk: Disk, file: string): string {
  const path = realPathOf(disk, file);
  requireOutsideData(disk, "`state`", file, dirname(path));
  if (disk.stat(dirname(path))?.kind !== "directory") {
    throw usageError({ code: "invalid-value", file, problem: "its directory does not exist", remedy: "create it" });
  }
  const info = disk.stat(path);
  if (!info || (info.kind === "file" && isSigned(disk, path))) return path;
  const problem = "this is not a state file of kseg, and is left as it is";
  throw refusal({ code: "already-exists", file, problem, remedy: "give `state` another path, or remove the file" });
}

/** A file that ends within the signature counts, since it has nothing to lose. */
function isSigned(disk: Disk, path: string): boolean {
  const head = Buffer.alloc(SIGNATURE.length);
  const length = using(disk.open(path), (file) => readFully(file, head, 0, head.length, 0));
  return SIGNATURE.startsWith(head.toString("latin1", 0, length));
}

/** The entries, or why the file cannot be used. */
export function readStateFile({ disk, limits }: Context, path: string): StateEntry[] | string {
  if (!disk.stat(path)?.size) return [];
  try {
    const [header, body] = readFile(disk, path, MAX_BYTES).toString().split("\n", 2);
    const [, version, checksum] = header.split(" ", 3);
    if (/^\d+$/.test(version) && version !== VERSION) return "is from another release of kseg";
    if (checksum !== sha256(`${body}\n`)) return "is damaged";
    const entries: StateEntry[] = JSON.parse(body).map((entry: { producerDigest: string }) => ({
      ...entry,
      producerDigest: Buffer.from(entry.producerDigest.toString(), "base64"),
    }));
    return entries.every((entry) => hasNumbers(entry) && isDigest(entry.producerDigest, limits))
      ? entries
      : "is damaged";
  } catch {
    // Whatever is of another shape fails above, each in its own way.
    return "is damaged";
  }
}

function hasNumbers({ turn, endOffset, sizeBytes, batchCount, epochRuns }: StateEntry): boolean {
  const ofEpochs = epochRuns.flatMap(({ epoch, position, offset, lastOffset }) => [
    epoch,
    position,
    offset,
    lastOffset,
  ]);
  const isCount = (value = -1) => Number.isSafeInteger(value) && value >= 0;
  return [turn, endOffset, sizeBytes, batchCount].every(isCount) && ofEpochs.every(Number.isSafeInteger);
}

/** Entries beyond the size limit are left out, so their segments are read in every run. */
export function writeStateFile(disk: Disk, path: string, entries: Iterable<StateEntry>): void {
  let room = MAX_BYTES - MiB;
  const items = Array.from(entries, (entry) =>
    JSON.stringify({ ...entry, producerDigest: Buffer.from(entry.producerDigest).toString("base64") }),
  ).filter((item) => (room -= Buffer.byteLength(item) + 1) >= 0);
  const body = `[${items.join()}]\n`;
  const bytes = Buffer.from(`${SIGNATURE}${VERSION} ${sha256(body)}\n${body}`);
  // Whoever can write this file can hide damage. Runs may overlap, so each has a temporary file of its own.
  const { uid, gid, mode } = disk.stat(path) ?? { ...ownershipIn(disk, dirname(path)), mode: 0o644 };
  replaceFile(disk, path, bytes, { uid, gid, mode }, `${path}.${randomUUID()}.tmp`);
}
