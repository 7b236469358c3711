/** Takes a replica, or something that is not Kafka's, out of a log directory without harm to the cluster. */

import { basename, dirname, join, resolve } from "node:path";
import { refusal, usageError } from "../../base/errors.js";
import type { Target } from "../../cluster/locate.js";
import { locateTarget, logDirectoryOf } from "../../cluster/locate.js";
import { Node } from "../../cluster/node.js";
import { CLAIM_WITHDRAWN, mayHaveOtherReplicas, START_ORDER } from "../../cluster/replica-advice.js";
import type { SettingsOptions } from "../../cluster/settings/settings.js";
import {
  fileKindOf,
  LOCK_FILE,
  METADATA_TOPIC,
  parsePartitionName,
  QUORUM_STATE_FILE,
} from "../../codec/files/names.js";
import type { CommonOptions } from "../../io/context.js";
import { Context } from "../../io/context.js";
import type { Disk } from "../../io/disk.js";
import { DirectoryLock } from "../../io/lock.js";
import type { PartitionLocation } from "../../log/location.js";
import { labelOf } from "../../log/location.js";
import { LogDirectory } from "../../log/log-directory.js";
import { requireAside } from "../engine/aside.js";
import { isCopyOf, moveOut } from "./move.js";

/** The options of `setAside`. */
export interface SetAsideOptions extends CommonOptions, Omit<SettingsOptions, "config"> {
  /** The directory to move them into, outside any log directory. It is created if need be. */
  readonly to: string;
  /** Makes the change. Without it, it is only planned. */
  readonly execute?: boolean;
}

/** What `setAside` did, or would do. */
export interface SetAsideReport {
  readonly mode: "plan" | "execute";
  readonly moves: readonly { readonly from: string; readonly to: string }[];
  readonly notes: readonly string[];
  /** Consequences to weigh before going ahead. */
  readonly warnings: readonly string[];
}

const METADATA_WARNING =
  "This is a KRaft metadata log. If a majority of the controllers start without one, they elect an empty leader, and " +
  "every partition of the cluster is set aside. Continue only if this node has another copy, or the other controllers are running.";

interface Move {
  readonly from: string;
  readonly to: string;
  /** The log directory that it leaves. */
  readonly home: Target;
  readonly logDirectory: LogDirectory;
  /** The partition whose records it may hold. */
  readonly replica: PartitionLocation | undefined;
  /** The metadata log that it is, or is in. */
  readonly metadataLog: string | undefined;
}

export async function setAside(path: string | readonly string[], options: SetAsideOptions): Promise<SetAsideReport> {
  const context = new Context(options);
  const { disk } = context;
  const named = new Set([path].flat().map((one) => resolve(one)));
  const homes = new Map<string, Target>();
  const moves = [...named]
    .map((from) => planMove(disk, from, options.to, homes))
    .filter(({ from }) => !named.has(dirname(from)));
  const firstByName = new Map(moves.toReversed().map((move) => [move.to, move]));
  const clash = moves.find((move) => firstByName.get(move.to) !== move);
  if (clash)
    throw usageError({
      code: "conflicting-options",
      file: clash.from,
      problem: "another path has the same name",
      remedy: "give each a `to` of its own",
    });

  const nodeOf = await Node.openAll(context, [...homes.values()], options);
  const locks = [...homes.keys()].map((home) => new DirectoryLock(disk, home));
  try {
    for (const lock of locks) {
      const obstacle = options.execute ? undefined : lock.foreseenRefusal();
      if (obstacle) throw obstacle;
      if (options.execute) lock.takeExclusiveIfRoom();
    }
    for (const { from, to, metadataLog: file } of moves) {
      if (disk.stat(from) && disk.stat(to) && !(await isCopyOf(context, from, to))) {
        const problem = "something else has this name";
        throw refusal({ code: "already-exists", file: to, problem, remedy: "choose another `to`" });
      }
      // A controller takes no lock on its metadata directory.
      const pid = file && disk.stat(file) && disk.segmentWriters?.().get(disk.realPath(file));
      if (pid) throw refusal({ code: "locked", file, problem: `process ${pid} has it open`, remedy: "stop the node" });
    }
    const replicas = moves.flatMap(({ replica, home }) => (replica ? { replica, node: nodeOf(home) } : []));
    const notes = moves.some(({ replica, logDirectory }) => replica && logDirectory.wasShutDownCleanly)
      ? [CLAIM_WITHDRAWN]
      : [];
    const warnings = replicas.map(({ replica, node }) =>
      mayHaveOtherReplicas(replica, node)
        ? START_ORDER
        : `${labelOf(replica)} has no other replica. Unless another of this node's disks has it, its records are no longer served.`,
    );
    if (moves.some(({ from, metadataLog }) => from === metadataLog)) warnings.push(METADATA_WARNING);
    for (const { from, to, logDirectory, replica } of options.execute ? moves : []) {
      if (replica) logDirectory.withdrawCleanClaim();
      await moveOut(context, from, to, logDirectory.path);
    }
    const mode = options.execute ? "execute" : "plan";
    return { mode, moves: moves.map(({ from, to }) => ({ from, to })), notes, warnings: [...new Set(warnings)] };
  } finally {
    for (const lock of locks) lock.release();
  }
}

function planMove(disk: Disk, from: string, directory: string, homes: Map<string, Target>): Move {
  const to = join(directory, basename(from));
  const refuse = (problem: string, remedy: string) =>
    usageError({ code: "not-kafka-data", file: from, problem, remedy });
  // One that is gone already is the work of a run that was stopped.
  if (!disk.stat(from) && !disk.stat(to)) throw refuse("there is no such file or directory", "check the path");
  const homePath = [dirname(from), dirname(dirname(from))].find((path) => LogDirectory.isAt(disk, path));
  if (homePath === undefined) throw refuse("this is not in a log directory", "move it like any other file");
  const home = homes.get(disk.realPath(homePath)) ?? locateTarget(disk, homePath);
  homes.set(disk.realPath(homePath), home);
  requireAside(disk, "`to`", directory, home);
  // A link leads out of the log directory.
  if (disk.stat(from)) requireAside(disk, "`to`", directory, { kind: "log-directory", path: from });

  const entry = dirname(from) === homePath ? from : dirname(from);
  const name = parsePartitionName(basename(entry));
  const isMetadata = name?.topic === METADATA_TOPIC;
  const kind = fileKindOf(basename(from));
  const isMisnamed =
    /\.(log|index|timeindex|txnindex|snapshot)(\.\w+)?$/.test(from) && !/^\d{20}\./.test(basename(from));
  const isWrittenAnew = basename(from) === QUORUM_STATE_FILE || basename(from) === "bootstrap.checkpoint";
  const isNeeded = kind ? !isMisnamed && !isWrittenAnew : from === join(homePath, LOCK_FILE);
  if (isNeeded && disk.stat(from)?.kind === "file")
    throw refuse("the broker needs this file where it is", "name the whole partition, or see `kseg repair`");

  const logDirectory = logDirectoryOf(home) as LogDirectory;
  const isServed = name?.state === "live" || name?.state === "future";
  const holdsRecords = isServed && !isMetadata && (entry === from || kind === "log");
  return {
    from,
    to,
    home,
    logDirectory,
    metadataLog: isMetadata ? entry : undefined,
    replica: holdsRecords ? { directory: entry, name, logDirectory } : undefined,
  };
}
