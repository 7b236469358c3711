/** The functions that only read. Each checks its arguments, and only then loads its code. */

import type { ClusterOptions } from "../inspect/cluster/cluster.js";
import type { ClusterResult } from "../inspect/cluster/result.js";
import type { CodecComparison, CompareCodecsOptions } from "../inspect/codecs/compare-codecs.js";
import type { DiffOptions, DiffResult } from "../inspect/diff/diff.js";
import type { ExplainOptions, Explanation } from "../inspect/explain/explain.js";
import type { ExportOptions, ExportResult } from "../inspect/export/export.js";
import type { GroupsOptions, GroupsResult } from "../inspect/groups/groups.js";
import type { Inventory } from "../inspect/inventory/format.js";
import type { InventoryOptions } from "../inspect/inventory/inventory.js";
import type { LookupOptions, LookupResult } from "../inspect/lookup/lookup.js";
import type { PartitionDescription } from "../inspect/partition/describe.js";
import type { ReadOptions, StoredBatch, StoredRecord } from "../inspect/query/read.js";
import type { StatsOptions, StatsResult } from "../inspect/stats/stats.js";
import type { TransactionsOptions, TransactionsResult } from "../inspect/transactions/transactions.js";
import type { VerifyOptions, VerifyResult } from "../inspect/verify/verify.js";
import type { CommonOptions } from "../io/context.js";
import * as is from "./checks.js";
import { COMMON, KEY_MEMORY, now, QUERY, SCHEMAS, SELECTION, SETTINGS } from "./options.js";

const READING = { ...COMMON, ...SELECTION };
const WITH_SETTINGS = { ...READING, ...SETTINGS };
const RECORDS = { ...READING, ...QUERY, ...SCHEMAS, ...KEY_MEMORY, onProblem: is.callback };

/**
 * The records of segments, partitions or log directories, in order of partition and offset.
 *
 * ```ts
 * for await (const record of readRecords("orders-0", { isolation: "read_committed", tail: 10 })) console.log(record);
 * ```
 */
export function readRecords(path: string, options?: ReadOptions): AsyncGenerator<StoredRecord>;
export function readRecords(path: string | readonly string[], options?: ReadOptions): AsyncGenerator<StoredRecord>;
export async function* readRecords(
  path: string | readonly string[],
  options: ReadOptions = {},
): AsyncGenerator<StoredRecord> {
  const checked = is.checked(options, RECORDS);
  const { readRecords } = await import("../inspect/query/read.js");
  for await (const some of readRecords(is.paths(path), checked)) yield* some;
}

/** The batches that hold a match, each with all of its records, control batches too. `limit` and `tail` count batches. */
export function readBatches(path: string, options?: ReadOptions): AsyncGenerator<StoredBatch>;
export function readBatches(path: string | readonly string[], options?: ReadOptions): AsyncGenerator<StoredBatch>;
export async function* readBatches(
  path: string | readonly string[],
  options: ReadOptions = {},
): AsyncGenerator<StoredBatch> {
  const checked = is.checked(options, RECORDS);
  const { readBatches } = await import("../inspect/query/read.js");
  for await (const some of readBatches(is.paths(path), checked)) yield* some;
}

/** Opens a partition directory as a broker would load it. Of the log it reads only the end of the last segment. */
export async function describePartition(directory: string, options: CommonOptions = {}): Promise<PartitionDescription> {
  const checked = is.checked(options, COMMON);
  return (await import("../inspect/partition/describe.js")).describePartition(is.path(directory, "directory"), checked);
}

/** Finds a data record in a segment, a partition, or each chosen partition of a log directory. */
export function lookup(path: string, options: LookupOptions): Promise<LookupResult>;
export function lookup(path: string | readonly string[], options: LookupOptions): Promise<LookupResult>;
export async function lookup(path: string | readonly string[], options: LookupOptions): Promise<LookupResult> {
  const checked = is.checked(options, {
    ...READING,
    ...SCHEMAS,
    offset: is.integer,
    timestamp: is.time,
    showSecrets: is.flag,
  });
  return (await import("../inspect/lookup/lookup.js")).lookup(is.paths(path), checked);
}

/** Checks files, partitions and log directories, and says what a broker would do with each thing that is wrong. */
export async function verify(path: string | readonly string[], options: VerifyOptions = {}): Promise<VerifyResult> {
  const checked = is.checked(options, {
    ...WITH_SETTINGS,
    ...SCHEMAS,
    deep: is.flag,
    indexesOnly: is.flag,
    state: is.filePath,
    rereadEvery: is.count,
  });
  return (await import("../inspect/verify/verify.js")).verify(is.paths(path), checked);
}

/** Adds up log directories, partitions or segments. Of a log directory, only `deep` reads the segments. */
export async function stats(path: string | readonly string[], options: StatsOptions = {}): Promise<StatsResult> {
  const checked = is.checked(options, { ...WITH_SETTINGS, ...KEY_MEMORY, deep: is.flag });
  return (await import("../inspect/stats/stats.js")).stats(is.paths(path), checked);
}

/** Says why a partition is not shrinking. `path` is a partition, or a log directory in which the options select one. */
export function explain(path: string, options?: ExplainOptions): Promise<Explanation>;
/** Says it of each partition that the paths hold and the options select. */
export function explain(path: readonly string[], options?: ExplainOptions): Promise<Explanation[]>;
export async function explain(path: string | readonly string[], options: ExplainOptions = {}) {
  const checked = is.checked(options, {
    ...WITH_SETTINGS,
    ...KEY_MEMORY,
    now,
    highWatermark: is.wholeOrEnd,
    key: is.bytes,
  });
  const explanations = await (await import("../inspect/explain/explain.js")).explain(is.paths(path), checked);
  return typeof path === "string" ? explanations[0] : explanations;
}

/** Lists the open transactions of partitions or log directories. */
export async function transactions(
  path: string | readonly string[],
  options: TransactionsOptions = {},
): Promise<TransactionsResult> {
  const checked = is.checked(options, {
    ...WITH_SETTINGS,
    now,
    transactionState: is.listOf(is.path),
    bootstrapServer: is.text,
  });
  return (await import("../inspect/transactions/transactions.js")).transactions(is.paths(path), checked);
}

/** Lists the committed offsets in log directories, or in partitions or segments of `__consumer_offsets`. */
export async function groups(path: string | readonly string[], options: GroupsOptions = {}): Promise<GroupsResult> {
  const checked = is.checked(options, {
    ...READING,
    ...KEY_MEMORY,
    brokerConfig: is.path,
    metadataDirectory: is.path,
    groups: is.listOf(is.text),
  });
  return (await import("../inspect/groups/groups.js")).groups(is.paths(path), checked);
}

/** Compares two replicas by their records. Each path is a partition, a segment, or a log directory. */
export async function diff(pathA: string, pathB: string, options: DiffOptions = {}): Promise<DiffResult> {
  const checked = is.checked(options, { ...WITH_SETTINGS, ...KEY_MEMORY, ...SCHEMAS });
  return (await import("../inspect/diff/diff.js")).diff(is.path(pathA, "pathA"), is.path(pathB, "pathB"), checked);
}

/** Describes the log directories of one node, with no key, value, header or secret. Save it as JSON for `cluster`. */
export async function inventory(path: string | readonly string[], options: InventoryOptions = {}): Promise<Inventory> {
  const checked = is.checked(options, { ...COMMON, brokerConfig: is.path, metadataDirectory: is.path, deep: is.flag });
  return (await import("../inspect/inventory/inventory.js")).inventory(is.paths(path), checked);
}

/** Compares the nodes of a cluster, and says which copies to trust. Each path is a log directory or an inventory's file. */
export async function cluster(path: string | readonly string[], options: ClusterOptions = {}): Promise<ClusterResult> {
  const checked = is.checked(options, { ...COMMON, deep: is.flag });
  return (await import("../inspect/cluster/cluster.js")).cluster(is.paths(path), checked);
}

/** Measures each codec on a sample of segments, partitions or log directories. */
export function compareCodecs(path: string, options?: CompareCodecsOptions): Promise<CodecComparison>;
export function compareCodecs(
  path: string | readonly string[],
  options?: CompareCodecsOptions,
): Promise<CodecComparison>;
export async function compareCodecs(
  path: string | readonly string[],
  options: CompareCodecsOptions = {},
): Promise<CodecComparison> {
  const checked = is.checked(options, READING);
  return (await import("../inspect/codecs/compare-codecs.js")).compareCodecs(is.paths(path), checked);
}

/** The log directories that a broker's `server.properties` names and that hold data, its metadata directory included. */
export async function logDirectories(brokerConfig: string, options: CommonOptions = {}): Promise<string[]> {
  const checked = is.checked(options, COMMON);
  const { Context } = await import("../io/context.js");
  const { directoriesOfBroker } = await import("../cluster/directories.js");
  return directoriesOfBroker(new Context(checked).disk, is.path(brokerConfig, "brokerConfig"));
}

/**
 * Writes records to a Parquet or CSV file for each partition. What cannot be read is listed in `problems`, and the rest is written.
 *
 * ```ts
 * await exportRecords("logs", { topics: ["orders"], isolation: "read_committed", output: "orders" });
 * ```
 */
export async function exportRecords(path: string | readonly string[], options: ExportOptions): Promise<ExportResult> {
  const { includeControl, onProblem, ...query } = RECORDS;
  const writing = {
    output: is.directory,
    format: is.oneOf("parquet", "csv"),
    showSecrets: is.flag,
    parquetLimits: is.unchecked,
  };
  const checked = is.checked(options, { ...query, ...writing }, "output");
  return (await import("../inspect/export/export.js")).exportRecords(is.paths(path), checked);
}
