/** What a starting broker makes of the names and rights in a partition, whatever the files hold. */

import { join } from "node:path";
import { shellPath } from "../../base/shell.js";
import { fileKindOf, offsetFileName, parseOffsetFileName } from "../../codec/files/names.js";
import type { Disk, FileInfo } from "../../io/disk.js";
import { liveNameOf } from "../../log/leftovers.js";
import type { Log } from "../../log/log.js";
import type { FaultKind } from "./catalogue.js";
import type { Fault } from "./findings.js";

const ENDS_LIKE_A_SEGMENT = /\.(log|index|timeindex|txnindex|snapshot|cleaned|swap)$/;
const OPENED_FOR_WRITING = /\.(log|index|timeindex|txnindex)(\.swap)?$|^\.lock$/;

export function checkFileNames({ directory, fileNames }: Log): Fault[] {
  const names = new Set(fileNames);
  return fileNames.flatMap((name): Fault[] => {
    const file = join(directory, name);
    const offset = parseOffsetFileName(name)?.offset;
    if (ENDS_LIKE_A_SEGMENT.test(name) && offset === undefined) {
      return [{ kind: "bad-file-name", file, problem: "what precedes its first dot is not an offset" }];
    }
    if (offset !== undefined && name.endsWith(".log") && !names.has(offsetFileName(offset, "log"))) {
      const problem = `a segment at offset ${offset} is named ${offsetFileName(offset, "log")}`;
      return [{ kind: "bad-file-name/numbered", file, offset, problem }];
    }
    return fileKindOf(name) ? [] : [{ kind: "unknown-file", file, problem: "Kafka keeps no file of this name" }];
  });
}

export function checkLeftovers(disk: Disk, log: Log): Fault[] {
  const { directory, leftovers, segments } = log;
  const faultsOf = (names: readonly string[], kind: FaultKind, problem: string) =>
    names.map((name): Fault => ({ kind, file: join(directory, name), problem }));
  const swapped = segments.filter((segment) => segment.path.endsWith(".swap"));
  const between = segments
    .slice(segments.indexOf(swapped[0]) + 1, Math.max(segments.indexOf(swapped[swapped.length - 1]), 0))
    .filter((segment) => !swapped.includes(segment));
  return [
    ...between.map(({ path, baseOffset }): Fault => {
      return {
        kind: "interrupted-swap/apart",
        file: path,
        offset: baseOffset,
        problem: "it is between two .swap logs",
      };
    }),
    ...leftovers.committed.flatMap((name) =>
      faultsOf([name], "interrupted-swap", `it is to become ${liveNameOf(name)}`),
    ),
    ...faultsOf([...leftovers.abandoned, ...leftovers.unfinished], "interrupted-swap", "it was never committed"),
    ...findLostLogs(disk, log),
    ...faultsOf(leftovers.orphaned, "leftover-file", "it is the index of a log that no longer exists"),
    ...faultsOf(leftovers.deleted, "leftover-file", "it is waiting to be deleted"),
  ];
}

/** A broker renames a log before its indexes, and deletes whole segments only from the start. */
function findLostLogs(disk: Disk, { directory, leftovers, segments }: Log): Fault[] {
  const deleted = new Set(leftovers.deleted);
  const withEntries = leftovers.orphaned.filter((name) => disk.stat(join(directory, name))?.size);
  return [...new Set(withEntries.map((name) => Number.parseInt(name, 10)))]
    .filter(
      (offset) => offset > (segments[0]?.baseOffset ?? -1) && !deleted.has(offsetFileName(offset, "log", "deleted")),
    )
    .map((offset) => {
      const file = join(directory, offsetFileName(offset, "log"));
      return { kind: "log-missing", file, offset, problem: "there is no such file, though its indexes have entries" };
    });
}

/** The log directory's owner stands in for the broker's user. If that is root, the user is unknown. */
export function checkRights(
  disk: Disk,
  owner: FileInfo | undefined,
  directory: string,
  names: readonly string[],
): Fault[] {
  if (!owner || owner.uid === 0) return [];
  return names.flatMap((name): Fault[] => {
    const file = join(directory, name);
    const info = disk.stat(file);
    if (!info) return [];
    const needed = info.kind === "directory" ? 0o7 : OPENED_FOR_WRITING.test(name) ? 0o6 : 0o4;
    const granted = info.mode >> (info.uid === owner.uid ? 6 : info.gid === owner.gid ? 3 : 0);
    if ((granted & needed) === needed) return [];
    const path = shellPath(directory);
    const command = `chown -R ${owner.uid}:${owner.gid} ${path} && chmod -R u+rwX ${path}`;
    const lack = `user ${owner.uid} cannot ${granted & 0o4 ? "write" : "read"} it`;
    return [
      {
        kind: "not-writable",
        file,
        command,
        problem: `${lack}: it has owner ${info.uid} and mode ${info.mode.toString(8)}`,
      },
    ];
  });
}
