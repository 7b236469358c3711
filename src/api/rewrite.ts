/** The functions that write. Each checks its arguments, and only then loads its code. */

import { MAX_INT32 } from "../base/bytes.js";
import type { NewBatch } from "../codec/batch/encoder.js";
import { CODEC_NAMES } from "../codec/compression/codec.js";
import type { CompactDetails, CompactOptions } from "../rewrite/compact/compact.js";
import type { RewriteReport } from "../rewrite/engine/operation.js";
import type { CheckErasureOptions, ErasureCheck } from "../rewrite/erase/check.js";
import type { EraseDetails, EraseOptions } from "../rewrite/erase/erase.js";
import type { MoveDetails, MoveOptions } from "../rewrite/move/move.js";
import type { RecompressDetails, RecompressOptions } from "../rewrite/recompress/recompress.js";
import type { ReindexDetails, ReindexOptions } from "../rewrite/reindex/reindex.js";
import type { RepairDetails } from "../rewrite/repair/details.js";
import type { RepairReport } from "../rewrite/repair/examination.js";
import type { RepairOptions } from "../rewrite/repair/repair.js";
import type { RestoreOptions } from "../rewrite/restore/options.js";
import { KAFKA_VERSIONS } from "../rewrite/restore/releases.js";
import type { RestoreReport } from "../rewrite/restore/report.js";
import type { RetainDetails, RetainOptions } from "../rewrite/retain/retain.js";
import type { SetAsideOptions, SetAsideReport } from "../rewrite/set-aside/set-aside.js";
import type { TruncateDetails, TruncateOptions } from "../rewrite/truncate/truncate.js";
import type { UndoDetails } from "../rewrite/undo/plan.js";
import type { UndoOptions } from "../rewrite/undo/undo.js";
import type { WriteSegmentOptions, WrittenSegment } from "../rewrite/write-segment/write-segment.js";
import * as is from "./checks.js";
import { COMMON, KEY_MEMORY, now, QUERY, SCHEMAS, SELECTION, SETTINGS } from "./options.js";

/**
 * The earlier name of {@link RepairReport}.
 * @deprecated
 */
export interface MendingReport<Details> extends RewriteReport<Details> {
  readonly remaining: RepairReport<Details>["remaining"];
}

const REWRITE = {
  ...COMMON,
  ...SELECTION,
  ...SETTINGS,
  execute: is.flag,
  output: is.directory,
  backup: is.directory,
  now,
  maxSegmentBytes: is.unchecked,
};

const CLEANING = { ...REWRITE, highWatermark: is.wholeOrEnd };

const offsetRange: is.Check = (value, name) => {
  if (!is.isObject(value)) return is.whole(value, name);
  const [firstOffset, lastOffset] = [is.whole(value.firstOffset, name), is.whole(value.lastOffset, name)];
  if (firstOffset > lastOffset) is.reject(name, "a range from low to high", `${firstOffset} to ${lastOffset}`);
  return { firstOffset, lastOffset };
};

const ERASE_FILTERS = {
  offsets: is.listOf(offsetRange),
  keys: QUERY.keys,
  headers: QUERY.headers,
  where: QUERY.where,
  ...SCHEMAS,
};

const cutOffset = is.numberThat("an offset or -1", (offset) => Number.isSafeInteger(offset) && offset >= -1);

const logPoint: is.Check = (value, name) => {
  const { offset, timestamp } = is.object(value, name);
  if ((offset === undefined) === (timestamp === undefined))
    is.reject(name, "either { offset } or { timestamp }", offset === undefined ? "neither" : "both");
  return offset === undefined ? { timestamp: is.time(timestamp, name) } : { offset: cutOffset(offset, name) };
};

/** Runs the log cleaner's pass, as Kafka 4.4 would, on partitions or on the compacted topics of log directories. */
export async function compact(
  path: string | readonly string[],
  options: CompactOptions = {},
): Promise<RewriteReport<CompactDetails>> {
  const checked = is.checked(options, {
    ...CLEANING,
    includeActive: is.flag,
    tombstones: is.oneOf("expire", "purge", "keep"),
    minDirtyRatio: is.numberThat("a number from 0 to 1", (ratio) => ratio >= 0 && ratio <= 1),
    ...KEY_MEMORY,
  });
  return (await import("../rewrite/compact/compact.js")).compact(is.paths(path), checked);
}

/** Deletes the oldest segments by the broker's rules of retention, or to free space. It never assumes a limit. */
export async function retain(
  path: string | readonly string[],
  options: RetainOptions = {},
): Promise<RewriteReport<RetainDetails>> {
  const checked = is.checked(options, { ...CLEANING, freeBytes: is.positive, ignoreFutureTimestamps: is.flag });
  return (await import("../rewrite/retain/retain.js")).retain(is.paths(path), checked);
}

/** Stores every batch under another codec, changing nothing but its codec bits, length and CRC. */
export async function recompress(
  path: string | readonly string[],
  options: RecompressOptions,
): Promise<RewriteReport<RecompressDetails>> {
  const checked = is.checked(
    options,
    { ...REWRITE, codec: is.oneOf(...CODEC_NAMES, "topic"), level: is.integer },
    "codec",
  );
  return (await import("../rewrite/recompress/recompress.js")).recompress(is.paths(path), checked);
}

/** Rebuilds the indexes that are wrong or missing, as a broker's recovery would. It changes no batch. */
export function reindex(
  path: string | readonly string[],
  options?: ReindexOptions,
): Promise<RepairReport<ReindexDetails>>;
export function reindex(path: string, options?: ReindexOptions): Promise<MendingReport<ReindexDetails>>;
export async function reindex(
  path: string | readonly string[],
  options: ReindexOptions = {},
): Promise<RepairReport<ReindexDetails>> {
  const checked = is.checked(options, { ...REWRITE, all: is.flag });
  return (await import("../rewrite/reindex/reindex.js")).reindex(is.paths(path), checked);
}

/** Applies every fix for what `verify` finds that loses no whole record, and lists what needs a decision. */
export function repair(path: string | readonly string[], options?: RepairOptions): Promise<RepairReport<RepairDetails>>;
export function repair(path: string, options?: RepairOptions): Promise<MendingReport<RepairDetails>>;
export async function repair(
  path: string | readonly string[],
  options: RepairOptions = {},
): Promise<RepairReport<RepairDetails>> {
  const checked = is.checked(options, {
    ...REWRITE,
    salvage: is.flag,
    refetch: is.flag,
    from: is.paths,
    noBackup: is.flag,
    overlap: is.oneOf("earlier", "later"),
  });
  return (await import("../rewrite/repair/repair.js")).repair(is.paths(path), checked);
}

/** Removes chosen records wherever they are: aborted, in the active segment, below the log start or in a backup. */
export function erase(path: string, options: EraseOptions): Promise<RewriteReport<EraseDetails>>;
export function erase(path: string | readonly string[], options: EraseOptions): Promise<RewriteReport<EraseDetails>>;
export async function erase(
  path: string | readonly string[],
  options: EraseOptions,
): Promise<RewriteReport<EraseDetails>> {
  const checked = is.checked(options, { ...REWRITE, ...KEY_MEMORY, ...ERASE_FILTERS });
  return (await import("../rewrite/erase/erase.js")).erase(is.paths(path), checked);
}

/** Changes nothing. It searches every file for what `erase` would remove, and reports what it covered and could not read. */
export async function checkErasure(
  path: string | readonly string[],
  options: CheckErasureOptions,
): Promise<ErasureCheck> {
  const checked = is.checked(options, { ...COMMON, ...SELECTION, ...SETTINGS, ...ERASE_FILTERS, now });
  return (await import("../rewrite/erase/check.js")).checkErasure(is.paths(path), checked);
}

/** Cuts a log's head, its tail or both. With `output` and both ends, this copies a slice out of a log. */
export function truncate(path: string, options: TruncateOptions): Promise<RewriteReport<TruncateDetails>>;
export function truncate(
  path: string | readonly string[],
  options: TruncateOptions,
): Promise<RewriteReport<TruncateDetails>>;
export async function truncate(
  path: string | readonly string[],
  options: TruncateOptions,
): Promise<RewriteReport<TruncateDetails>> {
  const checked = is.checked(options, { ...REWRITE, before: logPoint, after: logPoint });
  return (await import("../rewrite/truncate/truncate.js")).truncate(is.paths(path), checked);
}

/** Puts back what a `backup` kept, in each partition that has not been written to since. The backup stays as it is. */
export function undo(backup: string, options?: UndoOptions): Promise<RewriteReport<UndoDetails>>;
export function undo(backup: string | readonly string[], options?: UndoOptions): Promise<RewriteReport<UndoDetails>>;
export async function undo(
  backup: string | readonly string[],
  options: UndoOptions = {},
): Promise<RewriteReport<UndoDetails>> {
  const checked = is.checked(options, { ...COMMON, execute: is.flag });
  return (await import("../rewrite/undo/undo.js")).undo(is.paths(backup, "backup"), checked);
}

/**
 * Adds a segment with its indexes at the end of a partition, whose directory is created if need be. The segment is
 * synced and read back before it gets its name. It refuses to write inside a log directory: build a partition elsewhere,
 * and move it in while the broker is stopped.
 *
 * ```ts
 * await writeSegment("orders-0", [{ baseOffset: 0, records: [{ key: "k", value: "v", timestamp: 1n }] }]);
 * ```
 */
export async function writeSegment(
  directory: string,
  batches: Iterable<NewBatch> | AsyncIterable<NewBatch>,
  options: WriteSegmentOptions = {},
): Promise<WrittenSegment> {
  const checked = is.checked(options, { ...COMMON, baseOffset: is.whole, indexIntervalBytes: is.whole });
  const { writeSegment } = await import("../rewrite/write-segment/write-segment.js");
  return writeSegment(is.directory(directory, "directory"), is.iterable(batches, "batches") as typeof batches, checked);
}

/**
 * Moves partitions, or files and folders that are not Kafka's, out of a stopped broker's log directory. Before a replica
 * leaves, the broker's claim to have lost nothing is withdrawn.
 */
export async function setAside(path: string | readonly string[], options: SetAsideOptions): Promise<SetAsideReport> {
  const { config, ...sources } = SETTINGS;
  const checked = is.checked(options, { ...COMMON, ...sources, to: is.directory, execute: is.flag }, "to");
  return (await import("../rewrite/set-aside/set-aside.js")).setAside(is.paths(path), checked);
}

/**
 * Moves partitions, with their checkpoint lines, to another log directory of the same stopped node. With `balance`, the
 * paths are the node's log directories, and it chooses the moves that even out their free space.
 */
export async function move(
  path: string | readonly string[],
  options: MoveOptions,
): Promise<RewriteReport<MoveDetails>> {
  const { config, ...sources } = SETTINGS;
  const checked = is.checked(options, {
    ...COMMON,
    ...sources,
    to: is.directory,
    balance: is.flag,
    execute: is.flag,
    backup: is.directory,
  });
  return (await import("../rewrite/move/move.js")).move(is.paths(path), checked);
}

const matching = (expected: string, pattern: RegExp) =>
  is.accepting<string>(expected, (value) => typeof value === "string" && pattern.test(value));

const upTo = (what: string, least: number, most: number) =>
  is.numberThat(
    `${what} from ${least} to ${most}`,
    (value) => Number.isInteger(value) && value >= least && value <= most,
  );

const nodeId = upTo("a node's id", 0, MAX_INT32);

const voter: is.Check = (value, name) => {
  const { id, host, port } = is.object(value, name);
  return {
    id: nodeId(id, name),
    host: matching("a host", /^[\w.:%-]{1,255}$/)(host, name),
    port: upTo("a port", 1, 65535)(port, name),
  };
};

/**
 * Writes the KRaft metadata that a stopped cluster needs to start on its data. The inputs are all of its nodes, each as log
 * directories, a `server.properties` or an inventory. It changes no record.
 */
export async function restore(input: string | readonly string[], options: RestoreOptions = {}): Promise<RestoreReport> {
  const checked = is.checked(options, {
    ...COMMON,
    ...SETTINGS,
    execute: is.flag,
    hold: is.flag,
    backup: is.directory,
    save: is.filePath,
    plan: is.filePath,
    deep: is.flag,
    // A patch release has the metadata of its minor release.
    kafkaVersion: (value, name) =>
      is.oneOf(...KAFKA_VERSIONS)(typeof value === "string" ? value.replace(/^(\d+\.\d+)\.\d+$/, "$1") : value, name),
    voters: is.listOf(voter),
    controllerListener: matching("the name of a listener", /^[\w.-]{1,255}$/),
    clusterId: matching("22 characters, as from `kafka-storage.sh random-uuid`", /^[\w-]{22}$/),
    lostNodes: is.listOf(nodeId),
    withoutRemains: is.flag,
    topics: SELECTION.topics,
    topicSettings: is.filePath,
    generations: is.listOf(matching("old, new or TOPIC=ID", /^(old|new|[^=]+=[^=]+)$/)),
    allowEmpty: is.listOf(is.text),
    partitionCounts: (value, name) =>
      Object.fromEntries(
        Object.entries(is.object(value, name)).map(([topic, count]) => [topic, is.count(count, name)]),
      ),
  });
  return (await import("../rewrite/restore/restore.js")).restore(is.paths(input, "input"), checked);
}
