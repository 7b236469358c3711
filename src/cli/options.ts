/** The options that several commands share, so that they are spelled alike everywhere. */
import { type Command, InvalidArgumentError } from "commander";
import { KsegError } from "../base/errors.js";
import { parseBytes, parseSize, parseWholeNumber } from "../base/units.js";
import type { PartitionSelection } from "../cluster/locate.js";
import type { HeaderFilter } from "../inspect/query/filter.js";
import { examplesText } from "./examples.js";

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
  return (text, earlier = []) => [...earlier, parsedBy(parse)(text)];
}

export function positiveSize(text: string): number {
  const bytes = parsedBy(parseSize)(text);
  if (bytes === 0) throw new InvalidArgumentError("It must be more than 0.");
  return bytes;
}

function threadCount(text: string): number {
  const count = parsedBy(parseWholeNumber)(text);
  if (count === 0) throw new InvalidArgumentError("It must be at least 1.");
  return count;
}

export function parseHeader(text: string): HeaderFilter {
  const split = text.indexOf("=");
  return split < 0 ? { key: text } : { key: text.slice(0, split), value: parseBytes(text.slice(split + 1)) };
}

export interface SelectionFlags {
  readonly topic?: string[];
  readonly partition?: number[];
}

export const selectionOf = (flags: SelectionFlags): PartitionSelection => ({
  topics: flags.topic,
  partitions: flags.partition,
});

export function addSelectionOptions(command: Command): Command {
  return command
    .optionsGroup("Choosing partitions:")
    .option("--topic <glob>", "only topics that match (repeatable)", repeated(String))
    .option("--partition <n>", "only this partition number (repeatable)", repeated(parseWholeNumber));
}

export function addMemoryOptions(command: Command): Command {
  return command
    .optionsGroup("Memory for keys:")
    .option("--memory <size>", "how much memory to use (default: 512MiB)", positiveSize)
    .option("--scratch <dir>", "for keys beyond that (default: the temporary directory)");
}

/** Gives the flags of `CommonFlags`. */
export function addCommonOptions(command: Command): Command {
  return command
    .optionsGroup("General:")
    .option("--json", "write JSON")
    .option("-q, --quiet", "no progress or remarks on standard error")
    .option("--no-color", "no colour, even on a terminal")
    .option("--threads <n>", "how many to use (default: one for each core)", threadCount)
    .option("--throttle <size>", "read and write at most this much per second", positiveSize)
    .option("--max-batch-size <size>", "largest batch to read (default: 256MiB)", positiveSize)
    .option("--max-decompressed-size <size>", "most that one batch may decompress to (default: 256MiB)", positiveSize);
}

/** Examples for `--help`: each a command and what it does. */
export function addExamples(command: Command, examples: Record<string, string>): Command {
  return command.addHelpText("after", examplesText(examples));
}
