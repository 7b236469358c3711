/** Moves partitions between the log directories of one node. See transfer.ts for what a stop leaves. */

import { basename, dirname, join, resolve } from "node:path";
import { MiB } from "../../base/bytes.js";
import { KsegError, refusal, usageError } from "../../base/errors.js";
import type { NodeDirectory } from "../../cluster/directories.js";
import { locateTargets, logDirectoryOf } from "../../cluster/locate.js";
import { Node } from "../../cluster/node.js";
import type { SettingsOptions } from "../../cluster/settings/settings.js";
import type { PartitionName } from "../../codec/files/names.js";
import {
  CHECKPOINT_KINDS,
  CLEAN_SHUTDOWN_FILE,
  META_PROPERTIES_FILE,
  parsePartitionName,
  partitionKey,
} from "../../codec/files/names.js";
import type { CommonOptions } from "../../io/context.js";
import { Context } from "../../io/context.js";
import { DirectoryLock } from "../../io/lock.js";
import { Log } from "../../log/log.js";
import type { LogDirectory } from "../../log/log-directory.js";
import { assignedDirectoryId, assignmentOf } from "../../rules/start-up-replicas.js";
import { requireAside } from "../engine/aside.js";
import { noSpace } from "../engine/destination.js";
import { requireWritable } from "../engine/eligibility.js";
import { requireOwnership } from "../engine/in-place.js";
import type { PartitionReport, RewriteReport } from "../engine/operation.js";
import { hasRoomToOverlap } from "../engine/overlap.js";
import { footprintOf } from "../engine/plan.js";
import { emptyReport } from "../engine/rewrite.js";
import { isLink } from "../set-aside/move.js";
import type { UndoDetails } from "../undo/plan.js";
import type { UndoOptions } from "../undo/undo.js";
import { chooseTransfers, FreeSpace, gather } from "./balance.js";
import { planRecord, readMoves } from "./record.js";
import type { Transfer } from "./transfer.js";
import { bytesIn, findAlias, findCopyIn, holdsAllOf, isBrokersFuture, namesIn, transferAll } from "./transfer.js";

/** The options of `move`. It takes either `to` or `balance`. */
export interface MoveOptions extends CommonOptions, Omit<SettingsOptions, "config"> {
  /** Another log directory of the same node. */
  readonly to?: string;
  /** Takes the paths for a node's log directories, and evens out their free space. */
  readonly balance?: boolean;
  /** Makes the change. Without it, it is only planned. */
  readonly execute?: boolean;
  /** Notes in this directory where each partition was, for `undo`. */
  readonly backup?: string;
}

/** What `move` reports of each partition. */
export interface MoveDetails {
  /** The log directory that it leaves. */
  readonly from: string;
  readonly to: string;
  readonly files: number;
}

const MAY_REFUSE_TO_START =
  "If this is stopped between its last two renames, both disks have the whole partition, and the broker refuses to start " +
  "until this is run again. Only where the metadata log shows Kafka 3.8 or later can the broker choose by itself.";

/** The `metadata.version` from which every broker finishes an abandoned move. */
const KAFKA_3_8 = 20;

const MIN_GROUP_PARTITIONS = 16;
const MAX_GROUP_BYTES = 128 * MiB;

export async function move(
  path: string | readonly string[],
  options: MoveOptions,
): Promise<RewriteReport<MoveDetails>> {
  const context = new Context(options);
  const { disk } = context;
  const paths = [path].flat();
  if ((options.to === undefined) === !options.balance) {
    const remedy = "name partitions and give `to`, or name log directories and give `balance`";
    throw usageError({ code: "conflicting-options", problem: "exactly one of `to` and `balance` is needed", remedy });
  }
  if (options.to === undefined) {
    const disks = await Disks.open(context, paths, options);
    if (disks.usable.length < 2)
      throw usageError({
        code: "not-kafka-data",
        problem: "`balance` needs two log directories or more",
        remedy: "name all of log.dirs",
      });
    const isShared = new Set(disks.usable.map(({ path }) => disk.stat(path)?.device)).size < disks.usable.length;
    const report = await disks.run(() => chooseTransfers(disk, disks.usable));
    return {
      ...report,
      notes: isShared ? ["Moves between log directories on one file system free nothing, so none is made."] : [],
    };
  }
  const partitions = paths.map((one) => resolve(one)).map((one) => ({ name: nameOf(one), home: dirname(one) }));
  const disks = await Disks.open(context, [options.to, ...new Set(partitions.map(({ home }) => home))], options);
  const to = disks.at(options.to);
  const transfers = partitions.map(({ name, home }) => ({ name, from: disks.at(home), to }));
  const byOrigin = new Map(transfers.map((one) => [join(one.from.path, partitionKey(one.name), one.name.state), one]));
  return disks.run(() => [...byOrigin.values()]);
}

/** Moves the partitions back as they are now, which loses nothing even if a broker has written to them. */
export async function undoMoves(
  context: Context,
  backup: string,
  options: UndoOptions,
): Promise<RewriteReport<UndoDetails>> {
  const { origins = [], destinations = [] } = readMoves(context.disk, backup) ?? {};
  const disks = await Disks.open(context, [...origins.map(dirname), ...destinations], options);
  const report = await disks.run(() =>
    origins.flatMap((origin) => {
      const [name, to] = [nameOf(origin), disks.at(dirname(origin))];
      const transfers = gather(context.disk, name, disks.usable, to);
      return transfers.length > 0 ? transfers : [{ name, from: to, to }];
    }),
  );
  const partitions = report.partitions.map(({ details, notes, ...partition }) => ({
    ...partition,
    details: details && { filesRestored: details.files, filesRemoved: 0 },
    notes: details?.files ? [`It moves back from ${details.from} to ${details.to}.`, ...notes] : notes,
  }));
  return { ...report, partitions };
}

/** By its name alone, since a run that was stopped may have moved it already. */
function nameOf(file: string): PartitionName {
  const name = parsePartitionName(basename(file));
  if (name) return name;
  throw usageError({
    code: "needs-partition",
    file,
    problem: "this is not a partition",
    remedy: "name partitions, or give `balance`",
  });
}

/** The log directories that a move concerns, all of one node. */
class Disks {
  /** Those that may hold partitions. */
  readonly usable: LogDirectory[];
  /** The source of each planned move, by its destination. */
  private readonly arrivals = new Map<string, string>();
  private readonly entries = new Map<LogDirectory, ReadonlySet<string>>();
  /** The moves that the broker has begun. */
  private readonly futures: readonly { readonly path: string; readonly entry: string }[];

  static async open(context: Context, paths: readonly string[], options: MoveOptions): Promise<Disks> {
    const { disk } = context;
    const targets = locateTargets(disk, paths);
    const other = targets.find((target) => target.kind !== "log-directory" || !target.logDirectory);
    if (other) {
      const remedy = "name an entry of the broker's log.dirs; a new disk has to be formatted first";
      throw usageError({ code: "not-kafka-data", file: other.path, problem: "this is not a log directory", remedy });
    }
    if (options.backup !== undefined)
      for (const target of targets) requireAside(disk, "`backup`", options.backup, target);
    const nodeOf = await Node.openAll(context, targets, options);
    const nodes = targets.map(nodeOf);
    const directories = targets.map((target) => nodeOf(target).directoryOf(logDirectoryOf(target) as LogDirectory));
    for (const [slot, directory] of directories.entries()) {
      const isUnlisted = !nodes[slot].isComplete && nodes.some(({ isComplete }) => isComplete);
      const problem = isUnlisted
        ? "its directory is not in the broker's log.dirs"
        : whyNotSibling(directory, directories.slice(0, slot));
      const remedy = "name log directories of one node; between nodes, use kafka-reassign-partitions.sh";
      if (problem)
        throw refusal({ code: "other-node", file: join(directory.path, META_PROPERTIES_FILE), problem, remedy });
    }
    return new Disks(context, nodes[0], directories, options);
  }

  private constructor(
    private readonly context: Context,
    private readonly node: Node,
    private readonly directories: readonly NodeDirectory[],
    private readonly options: MoveOptions,
  ) {
    this.usable = directories.flatMap(({ isMetadataOnly, logDirectory }) => (isMetadataOnly ? [] : [logDirectory]));
    this.futures = [...directories, ...node.directories].flatMap(({ path, names }) =>
      names.filter(isBrokersFuture).map((entry) => ({ path, entry })),
    );
  }

  at(path: string): LogDirectory {
    const { disk } = this.context;
    const directory = this.usable.find((one) => disk.realPath(one.path) === disk.realPath(path));
    if (directory) return directory;
    const problem = "it holds only the metadata log, and a broker loads no partition from it";
    throw refusal({ code: "not-movable", file: path, problem, remedy: "if it is in log.dirs, give `brokerConfig`" });
  }

  /** `choose` is asked once the directories are locked. Every partition is checked, with its space, before the first moves. */
  async run(choose: () => Transfer[]): Promise<RewriteReport<MoveDetails>> {
    const { context, options } = this;
    const { disk } = context;
    const locks = this.usable.map(({ path }) => new DirectoryLock(disk, path));
    try {
      for (const lock of options.execute ? locks : []) lock.takeExclusiveIfRoom();
      for (const directory of options.execute ? this.usable : []) directory.settle();
      const transfers = choose();
      const space = new FreeSpace(disk);
      const partitions: PartitionReport<MoveDetails>[] = [];
      for (const one of context.across("planning", transfers))
        partitions.push(await this.plan(one, space).catch((error) => refused(one, error)));
      const planned = transfers.filter((_, slot) => partitions[slot].outcome === "planned");
      const record = options.backup === undefined ? undefined : planRecord(disk, options.backup, planned);
      const report = { operation: "move", now: BigInt(Date.now()), notes: [], partitions };
      if (!options.execute)
        return {
          ...report,
          mode: "plan",
          obstacle: locks
            .map((lock) => lock.foreseenRefusal())
            .find(Boolean)
            ?.toJSON(),
        };

      record?.();
      // Later moves may count on the space that an earlier one frees, so a failure stops them all.
      let failure: unknown;
      const slots = new Map(transfers.map((one, slot) => [one, slot]));
      const slotOf = (one: Transfer) => slots.get(one) as number;
      const groups = this.group(planned, (one) => partitions[slotOf(one)].before?.bytes ?? 0);
      for (const first of context.across("moving", planned)) {
        const group = groups.get(first);
        if (!group) continue;
        try {
          if (failure) throw failure;
          for (const lock of locks) lock.takeExclusiveIfRoom();
          await transferAll(context, group, (name) => this.assignedDirectory(name));
          for (const slot of group.map(slotOf))
            partitions[slot] = { ...partitions[slot], outcome: "done", warnings: [] };
        } catch (error) {
          failure = error;
          for (const one of group) partitions[slotOf(one)] = refused(one, error);
        }
      }
      return { ...report, mode: "execute" };
    } finally {
      for (const lock of locks) lock.release();
    }
  }

  /** Runs of small partitions that go the same way, by the first of each. To write every checkpoint for each would take far longer. */
  private group(planned: readonly Transfer[], bytesOf: (one: Transfer) => number): Map<Transfer, Transfer[]> {
    const groups = new Map<Transfer, Transfer[]>();
    let [group, bytes]: [Transfer[], number] = [[], 0];
    const seen = new Set<string>();
    for (const one of planned) {
      const { from, to } = one;
      bytes += bytesOf(one);
      const fits = bytes <= MAX_GROUP_BYTES && group.length < Math.max(from.linesWorthWriting(), MIN_GROUP_PARTITIONS);
      const isAlike = group[0]?.from === from && group[0].to === to && !seen.has(partitionKey(one.name));
      seen.add(partitionKey(one.name));
      if (!(fits && isAlike && hasRoomToOverlap(this.context, to.path))) {
        [group, bytes] = [[], bytesOf(one)];
        groups.set(one, group);
      }
      group.push(one);
    }
    return groups;
  }

  private async plan({ name, from, to }: Transfer, space: FreeSpace): Promise<PartitionReport<MoveDetails>> {
    const { context } = this;
    const { disk } = context;
    const label = partitionKey(name);
    if (name.state !== "live") {
      const problem = `the broker has marked this directory -${name.state}, so it stays where it is`;
      throw refusal({
        code: "not-live",
        file: from.path,
        problem,
        remedy: "to free space, move it out with `kseg set-aside`",
      });
    }
    const [old, fresh] = [namesIn(from, label), namesIn(to, label)];
    const [source, copy] = [from === to ? undefined : findCopyIn(disk, from, label), findCopyIn(disk, to, label)];
    const directory =
      source ??
      copy ??
      this.usable.map((one) => findCopyIn(disk, one, label)).find((it) => it && disk.stat(old.discarded));
    if (!directory)
      throw refusal({
        code: "not-found",
        file: old.live,
        problem: "there is no such partition",
        remedy: "check the path",
      });
    const log = await Log.open(context, { directory, name });
    const footprint = footprintOf(log);
    const report = { ...emptyReport({ directory: old.live, name }), before: footprint, after: footprint };
    const details = { from: from.path, to: to.path, files: source ? log.fileNames.length : 0 };
    if (!source) {
      const isUnfinished = from !== to && (copy === fresh.future || disk.stat(old.discarded));
      space.add(from, bytesIn(disk, old.discarded));
      return { ...report, details, outcome: isUnfinished ? "planned" : "unchanged" };
    }

    this.requireMovable(log, name);
    // Throws if one is garbled.
    for (const kind of CHECKPOINT_KINDS) for (const one of [from, to]) one.checkpoint(kind);
    // A link that leads nowhere has the name too, and so will a copy that an earlier move brings.
    const rival = copy ?? (this.entriesOf(to).has(label) ? fresh.live : this.arrivals.get(fresh.live));
    if (rival) await requireSpare(context, source, rival);
    const bytes = bytesIn(disk, source);
    const needed = rival ? 0 : bytes - bytesIn(disk, fresh.discarded);
    // A checkpoint is written beside the one that it replaces.
    const peak = needed + Math.max(...CHECKPOINT_KINDS.map((kind) => bytesIn(disk, to.checkpointPath(kind))));
    if (peak > space.of(to)) throw noSpace(to.path, peak, space.of(to), "free some first, or move less");
    space.add(to, -needed);
    space.add(from, bytes);
    this.arrivals.set(fresh.live, rival ?? source);

    const isRecovered = !from.wasShutDownCleanly && to.wasShutDownCleanly;
    const assigned = this.assignedDirectory(name);
    return {
      ...report,
      outcome: "planned",
      details,
      peakExtraBytes: peak,
      notes: isRecovered
        ? [
            `${from.path} was not shut down cleanly, so ${join(to.path, CLEAN_SHUTDOWN_FILE)} is removed, so that the broker recovers the partition.`,
          ]
        : [],
      warnings: assigned === from || assigned === to ? [] : [MAY_REFUSE_TO_START],
    };
  }

  /** Listed once: nothing changes while moves are planned. */
  private entriesOf(directory: LogDirectory): ReadonlySet<string> {
    const entries = this.entries.get(directory) ?? new Set(this.context.disk.list(directory.path));
    this.entries.set(directory, entries);
    return entries;
  }

  private requireMovable(log: Log, name: PartitionName): void {
    const { disk } = this.context;
    const { directory: file } = log;
    requireWritable(log);
    requireOwnership(log);
    if (isLink(disk, file)) {
      const problem = `it is a link, and its data is in ${disk.realPath(file)}`;
      throw refusal({ code: "not-movable", file, problem, remedy: "put the folder itself in place of the link first" });
    }
    for (const { path, entry } of this.futures) {
      if (!entry.startsWith(`${partitionKey(name)}.`)) continue;
      const problem = `the broker has begun to move it to ${join(path, entry)}`;
      throw refusal({
        code: "not-movable",
        file,
        problem,
        remedy: "let it finish, or move that copy out with `kseg set-aside`",
      });
    }
  }

  /** Where the controller has the partition, if its broker would follow that. */
  private assignedDirectory(name: PartitionName): LogDirectory | undefined {
    const { id, mode, isRunning, metadata } = this.node;
    if (!metadata || (metadata.image.metadataVersion ?? 0) < KAFKA_3_8) return undefined;
    const node = { id, mode, isRunning, metadata: metadata.image };
    const directoryId = assignedDirectoryId(node, assignmentOf(node, name));
    return this.directories.find(({ identity }) => directoryId && identity?.directoryId === directoryId)?.logDirectory;
  }
}

/** `source` is removed without being copied, so `copy` has to hold all of it, and still do so afterwards. */
async function requireSpare(context: Context, source: string, copy: string): Promise<void> {
  const alias = findAlias(context.disk, source, copy);
  if (alias) {
    const problem = `this is a link or a second mount, and not a copy of ${source}`;
    const remedy = "remove the link, or choose another log directory";
    throw refusal({ code: "already-exists", file: alias, problem, remedy });
  }
  if (await holdsAllOf(context, source, copy)) return;
  const problem = `another copy is here, and differs from ${source}`;
  const remedy = "compare the two with `kseg diff`, and move one out with `kseg set-aside`";
  throw refusal({ code: "already-exists", file: copy, problem, remedy });
}

function whyNotSibling({ identity }: NodeDirectory, others: readonly NodeDirectory[]): string | undefined {
  if (!identity) return "it is missing or cannot be read, so it is not known whose directory this is";
  for (const { path, identity: other } of others) {
    if (other?.clusterId !== identity.clusterId) return `it belongs to a different cluster than ${path}`;
    if (other?.nodeId !== identity.nodeId)
      return `it belongs to node ${identity.nodeId}, and ${path} to node ${other?.nodeId}`;
    if (identity.directoryId && other.directoryId === identity.directoryId)
      return `it has the directory.id of ${path}, so one is a copy`;
  }
  return undefined;
}

function refused({ name, from }: Transfer, error: unknown): PartitionReport<MoveDetails> {
  if (!(error instanceof KsegError)) throw error;
  return {
    ...emptyReport({ directory: join(from.path, partitionKey(name)), name }),
    outcome: "refused",
    reason: error.toJSON(),
  };
}
