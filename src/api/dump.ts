/** The functions that turn logs into text. Each checks its arguments, and only then loads its code. */

import { usageError } from "../base/errors.js";
import { DECODER_NAMES } from "../codec/files/names.js";
import type { DumpOptions } from "../inspect/dump/dump.js";
import type { KeyHistory, KeyHistoryOptions } from "../inspect/dump/key-history.js";
import type { DumpDestination } from "../inspect/dump/reporter.js";
import type { DumpLogOptions } from "../inspect/dump-log/dump-log.js";
import * as is from "./checks.js";
import { COMMON, KEY_MEMORY, QUERY, SCHEMAS, SELECTION } from "./options.js";

const hasMethods = (value: unknown, ...names: string[]) =>
  names.every((name) => typeof Object(value)[name] === "function");

const writable = is.accepting<DumpDestination>("an object with a write method", (it) => hasMethods(it, "write"));
const fieldType = is.oneOf("string", "integer", "long");

const REPORTING = { ...COMMON, onProblem: is.callback, onRemark: is.callback };

const PRINTING = {
  ...REPORTING,
  ...SELECTION,
  ...SCHEMAS,
  json: is.flag,
  encoding: is.oneOf("utf8", "hex", "base64"),
  decode: is.oneOf(...DECODER_NAMES, "none"),
  showSecrets: is.flag,
  colors: is.accepting("the functions strong, faint, warning and bad", (value) =>
    hasMethods(value, "strong", "faint", "warning", "bad"),
  ),
};

/**
 * Writes what `kseg dump` does: the batches or records of logs, or the entries of any other file that Kafka keeps.
 *
 * ```ts
 * await dump("orders-0", process.stdout, { records: true, json: true, tail: 10 });
 * ```
 */
export async function dump(
  path: string | readonly string[],
  destination: DumpDestination,
  options: DumpOptions = {},
): Promise<void> {
  const checked = is.checked(options, {
    ...PRINTING,
    ...QUERY,
    ...KEY_MEMORY,
    input: is.accepting("a stream or another async iterable", (value) => Symbol.asyncIterator in Object(value)),
    records: is.flag,
    allFiles: is.flag,
    format: is.text,
  });
  if (checked.format !== undefined && (checked.json || checked.allFiles)) {
    throw usageError({ code: "conflicting-options", problem: "`format` cannot be used with `json` or `allFiles`" });
  }
  const { dump } = await import("../inspect/dump/dump.js");
  await dump([is.paths(path)].flat(), writable(destination, "destination"), checked);
}

/** Writes what `kafka-dump-log.sh` does for these logs, indexes and snapshots. */
export async function dumpLog(
  path: string | readonly string[],
  destination: DumpDestination,
  options: DumpLogOptions = {},
): Promise<void> {
  const checked = is.checked(options, {
    ...REPORTING,
    deepIteration: is.flag,
    printDataLog: is.flag,
    skipRecordMetadata: is.flag,
    keyDecoder: fieldType,
    valueDecoder: fieldType,
    decode: is.oneOf(...DECODER_NAMES),
    maxBytes: is.whole,
    verifyIndexOnly: is.flag,
    indexSanityCheck: is.flag,
  });
  const { dumpFiles } = await import("../inspect/dump-log/dump-log.js");
  await dumpFiles([is.paths(path)].flat(), writable(destination, "destination"), checked);
}

/** Every record with one key, and the current one in each partition. A string is taken as UTF-8. */
export async function keyHistory(
  path: string | readonly string[],
  key: Uint8Array | string,
  options: KeyHistoryOptions = {},
): Promise<KeyHistory> {
  const checked = is.checked(options, { ...PRINTING, onRecord: is.callback });
  is.bytes(key, "key");
  return (await import("../inspect/dump/key-history.js")).findKeyHistory(is.paths(path), key, checked);
}
