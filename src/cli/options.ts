/** The options that several commands share, so that they are spelled alike everywhere. */

import { type Command, InvalidArgumentError } from "commander";
import type { SettingsOptions } from "../index.js";
import { KsegError, parseDuration, parseSize } from "../text.js";
import { examplesText } from "./examples.js";
import type { CommonFlags, Terminal } from "./terminal.js";
import { parseAssignment, parseTime, parseWholeNumber } from "./values.js";

/** Adapts one of our parsers to commander, which then names the flag. */
export function parsedBy<T>(parse: (text: string) => T): (text: string) => T {
  return (text) => {
    try {
      return parse(text);
    } catch (error) {
      throw error instanceof KsegError ? new InvalidArgumentError(`${error.message}.`) : error;
    }
  };
}

/** For a flag that may be given several times. */
export function repeated<T>(parse: (text: string) => T): (text: string, earlier?: T[]) => T[] {
  return (text, earlier = []) => {
    earlier.push(parsedBy(parse)(text));
    return earlier;
  };
}

export function positiveSize(text: string): number {
  const bytes = parsedBy(parseSize)(text);
  if (bytes === 0) throw new InvalidArgumentError("It must be more than 0.");
  return bytes;
}

export function positiveCount(text: string): number {
  const count = parsedBy(parseWholeNumber)(text);
  if (count === 0) throw new InvalidArgumentError("It must be at least 1.");
  return count;
}

/** What commander gives a command. A flag that is spelled like the library's option is passed on as it is. */
export type Flags<Options> = CommonFlags &
  Omit<Options, "config"> & {
    readonly topic?: string[];
    readonly partition?: number[];
    readonly config?: [name: string, value: string][];
    readonly metadataDir?: string;
    readonly retentionMs?: number;
    readonly retentionBytes?: number;
  };

/** The library's options for these flags. Of two `--config` with one name, the later wins. */
export function optionsOf<Given extends Flags<unknown>>(terminal: Terminal, flags: Given) {
  const { config = [], ...others } = flags;
  const limits = Object.entries({ "retention.ms": flags.retentionMs, "retention.bytes": flags.retentionBytes });
  const settings = [...config, ...limits.flatMap(([name, limit]) => (limit === undefined ? [] : [[name, limit]]))];
  return {
    ...others,
    ...terminal.libraryOptions,
    topics: flags.topic,
    partitions: flags.partition,
    config: Object.fromEntries(settings) as SettingsOptions["config"],
    metadataDirectory: flags.metadataDir,
  };
}

export function addSelectionOptions(command: Command): Command {
  return command
    .optionsGroup("Choosing partitions:")
    .option("--topic <glob>", "only topics that match (repeatable)", repeated(String))
    .option("--partition <n>", "only this partition number (repeatable)", repeated(parseWholeNumber));
}

export function addMemoryOptions(command: Command, byDefault = "512MiB"): Command {
  return command
    .optionsGroup("Memory for keys:")
    .option(
      "--memory <size>",
      `how much memory to use (default: ${byDefault}, less in a small container)`,
      positiveSize,
    )
    .option("--scratch <dir>", "where to put keys that do not fit in memory (default: the temporary directory)");
}

export const addSchemaOptions = (command: Command): Command =>
  command
    .optionsGroup("Decoding Avro, Protobuf and JSON Schema:")
    .option("--schemas <source>", "a _schemas partition, a log directory with one, or a folder of files named by id")
    .option("--key-schema <file>", "with no registry: the .avsc, .proto or .json schema of every key")
    .option("--value-schema <file>", "the same for every value");

export const addWhereOption = (command: Command): Command =>
  command.option(
    "--where <condition>",
    "by field, such as value.customer.id=7; also !=, <, >, and ~ for a pattern (repeatable: all)",
    repeated(String),
  );

export const addBrokerConfigOption = (command: Command): Command =>
  command
    .optionsGroup("Settings:")
    .option("--broker-config <file>", "the broker's server.properties; with no path, its log directories are used");

/** For commands that use no topic setting. */
export const addBrokerSettingsOptions = (command: Command): Command =>
  addBrokerConfigOption(command).option("--metadata-dir <dir>", "where __cluster_metadata-0 is, if elsewhere");

export function addSettingsOptions(command: Command): Command {
  command
    .optionsGroup("Settings:")
    .option("--config <name=value>", "a topic setting, by Kafka's name (repeatable)", repeated(parseAssignment));
  return addBrokerSettingsOptions(command);
}

export const addNowOption = (command: Command): Command =>
  command.option("--now <time>", "the time to treat as now (default: the current time)", parsedBy(parseTime));

export const addHighWatermarkOption = (command: Command): Command =>
  command.option(
    "--high-watermark <n|end>",
    "the offset up to which the log is replicated; overrides the checkpoint",
    parsedBy((text) => (text === "end" ? text : parseWholeNumber(text))),
  );

const limit = (parse: (text: string) => number) =>
  parsedBy((text) => (text === "-1" ? -1 : Math.min(parse(text), Number.MAX_SAFE_INTEGER)));

export const addLimitOptions = (command: Command): Command =>
  command
    .option("--retention-ms <duration>", "how long to keep records, such as 7d; -1 for no limit", limit(parseDuration))
    .option("--retention-bytes <size>", "how much to keep of each partition; -1 for no limit", limit(parseSize));

/** Gives the flags of `CommonFlags`. */
export function addCommonOptions(command: Command): Command {
  return command
    .optionsGroup("General:")
    .option("--json", "write JSON")
    .option("-q, --quiet", "no progress or remarks on standard error")
    .option("--no-color", "no colour, even on a terminal")
    .option(
      "--threads <n>",
      "how many threads to use (default: one for each core, fewer in a small container)",
      positiveCount,
    )
    .option("--throttle <size>", "read and write at most this much per second", positiveSize)
    .option("--max-batch-size <size>", "largest batch to read (default: 256MiB)", positiveSize)
    .option(
      "--max-decompressed-size <size>",
      "largest size of one batch after decompression (default: 256MiB)",
      positiveSize,
    );
}

/** Examples for `--help`: each a command and what it does. */
export function addExamples(command: Command, examples: Record<string, string>): Command {
  return command.addHelpText("after", examplesText(examples));
}
