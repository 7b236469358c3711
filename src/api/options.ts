/** The checks of the options that several functions share. */

import type { PartitionSelection } from "../cluster/locate.js";
import type { SettingsOptions } from "../cluster/settings/settings.js";
import type { Query } from "../inspect/query/query.js";
import type { SchemaOptions } from "../inspect/schemas/load.js";
import type { CommonOptions, KeyMemoryOptions } from "../io/context.js";
import * as is from "./checks.js";

export const COMMON: is.Checks<CommonOptions> = {
  signal: is.accepting("an AbortSignal", (value) => Object(value).addEventListener && "aborted" in Object(value)),
  onProgress: is.callback,
  threads: (value, name) => Math.floor(is.numberThat("a count", (count) => count >= 0)(value, name)),
  throttleBytesPerSecond: is.positive,
  maxBatchBytes: is.batchLimit,
  maxDecompressedBytes: is.batchLimit,
  disk: is.unchecked,
  strideBytes: is.unchecked,
};

export const KEY_MEMORY: is.Checks<KeyMemoryOptions> = { memoryBytes: is.positive, scratch: is.path };

export const SELECTION: is.Checks<PartitionSelection> = { topics: is.listOf(is.text), partitions: is.listOf(is.whole) };

const isSetting = (value: unknown) => ["string", "number", "bigint", "boolean"].includes(typeof value);

export const SETTINGS: is.Checks<SettingsOptions> = {
  config: is.accepting(
    "an object whose values are strings or numbers",
    (value) => is.isObject(value) && Object.values(value).flat().every(isSetting),
  ),
  brokerConfig: is.path,
  metadataDirectory: is.path,
};

export const now = is.int64("a time in epoch milliseconds", 0n);

const header: is.Check = (value, name) => {
  const given = is.object(value, name);
  return { key: is.bytes(given.key, name), value: given.value === undefined ? undefined : is.bytes(given.value, name) };
};

const offsetBound: is.Check = (value, name) =>
  typeof value === "bigint" ? Number(value) : is.numberThat("an offset", (bound) => !Number.isNaN(bound))(value, name);

export const SCHEMAS: is.Checks<SchemaOptions> = {
  schemas: is.directory,
  keySchema: is.filePath,
  valueSchema: is.filePath,
};

export const QUERY: is.Checks<Query> = {
  fromOffset: offsetBound,
  toOffset: offsetBound,
  fromTime: is.time,
  toTime: is.time,
  keys: is.listOf(is.bytes),
  headers: is.listOf(header),
  producerId: is.int64("a producer id"),
  pattern: is.accepting("a RegExp", (value) => is.isA("RegExp", value)),
  where: is.listOf(is.text),
  includeControl: is.flag,
  isolation: is.oneOf("read_uncommitted", "read_committed"),
  latest: is.flag,
  tail: is.whole,
  limit: is.whole,
};
