/** The backup of a move. No byte is lost by one, so it only says where each partition was. */

import { basename, join, resolve } from "node:path";
import { MalformedError, refusal } from "../../base/errors.js";
import { partitionKey } from "../../codec/files/names.js";
import type { Disk } from "../../io/disk.js";
import { decodeFile, ensureDirectory, ownershipIn, replaceFile } from "../../io/files.js";
import type { Transfer } from "./transfer.js";
import { findCopyIn } from "./transfer.js";

const MOVES_FILE = "kseg-moves.json";
const VERSION = 1;

export interface MoveRecord {
  /** The partitions' directories before the first move, as absolute paths. */
  readonly origins: readonly string[];
  /** The log directories that they were moved to. */
  readonly destinations: readonly string[];
}

/** Undefined if the directory is no such backup. */
export function readMoves(disk: Disk, directory: string): MoveRecord | undefined {
  const path = join(directory, MOVES_FILE);
  return disk.stat(directory)?.kind === "directory" && disk.stat(path)
    ? decodeFile(disk, path, decodeMoves)
    : undefined;
}

function decodeMoves(bytes: Buffer): MoveRecord {
  const arePaths = (list: unknown) =>
    Array.isArray(list) && list.every((it) => typeof it === "string" && !it.includes("\0"));
  try {
    const { version, origins, destinations } = JSON.parse(bytes.toString());
    if (version === VERSION && arePaths(origins) && arePaths(destinations)) return { origins, destinations };
  } catch {
    // Reported below, like any other fault of its form.
  }
  throw new MalformedError("this is not a list of moves that this kseg can read", {
    remedy: "move the partitions back with `kseg move`",
  });
}

/** Only reads, and gives what writes the record. An earlier one is continued, so that `undo` goes back to before both runs. */
export function planRecord(disk: Disk, directory: string, transfers: readonly Transfer[]): () => void {
  const earlier = readMoves(disk, directory);
  const isForeign = (entry: string) => !entry.startsWith(MOVES_FILE) && entry !== "lost+found";
  if (disk.stat(directory) && disk.list(directory).some(isForeign)) {
    const problem = "`backup` holds something other than the backup of a move";
    throw refusal({ code: "not-empty", file: directory, problem, remedy: "choose a new or empty directory" });
  }
  const origins = new Map(earlier?.origins.map((path) => [basename(path), path]));
  const destinations = new Set(earlier?.destinations);
  for (const { name, from, to } of transfers) {
    const label = partitionKey(name);
    if (!origins.has(label) && findCopyIn(disk, from, label)) origins.set(label, resolve(from.path, label));
    destinations.add(resolve(to.path));
  }
  return () => {
    if (transfers.length === 0) return;
    const record = { version: VERSION, origins: [...origins.values()], destinations: [...destinations] };
    const ownership = ownershipIn(disk, transfers[0].to.path);
    ensureDirectory(disk, directory, { ...ownership, mode: ownership.mode | 0o700 });
    replaceFile(disk, join(directory, MOVES_FILE), Buffer.from(`${JSON.stringify(record, null, 1)}\n`), ownership);
  };
}
