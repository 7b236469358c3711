/** The flags of `kafka-dump-log.sh`, whose syntax commander cannot take: `-flag` is `--flag`, and bare words are ignored. */
import type { DumpLogOptions } from "../../index.js";
import { editDistance, type KsegError, parseSize } from "../../text.js";
import { examplesText } from "../examples.js";
import { misuse } from "../values.js";

const MAX_INT32 = 2 ** 31 - 1;

/** In the order in which they win over each other. */
const DECODER_FLAGS: readonly [string, DumpLogOptions["decode"]][] = [
  ["offsets-decoder", "consumer-offsets"],
  ["transaction-log-decoder", "transaction-state"],
  ["cluster-metadata-decoder", "cluster-metadata"],
  ["remote-log-metadata-decoder", "remote-log-metadata"],
  ["share-group-state-decoder", "share-group-state"],
];

/** Each with its argument, if it takes one, and its effect. */
export const FLAGS: readonly [name: string, argument: string, effect: string][] = [
  ["files", "<a,b,...>", "required: logs, indexes and snapshots to dump"],
  ["deep-iteration", "", "add a line for each record"],
  ["print-data-log", "", "add keys and values; every decoder implies it"],
  ["skip-record-metadata", "", "of each record, show only key and value"],
  ["key-decoder-class", "[class]", "StringDecoder, IntegerDecoder or LongDecoder"],
  ["value-decoder-class", "[class]", "the same, in org.apache.kafka.tools.api"],
  ...DECODER_FLAGS.map(([flag, decoder]): [string, string, string] => [flag, "", `decode ${decoder} records`]),
  ["max-bytes", "<n>", "read only this much of each log"],
  ["verify-index-only", "", "check index entries without listing them"],
  ["index-sanity-check", "", "check only an index's size and last entry"],
  ["max-message-size", "<n>", "accepted, but has no effect"],
  ["max-batch-size", "<size>", "largest batch to read (default: 256MiB)"],
  ["max-decompressed-size", "<size>", "largest size of one batch after decompression"],
  ["threads", "<n>", "threads to use (default: one for each core)"],
  ["version", "", "show which Kafka this matches"],
  ["help", "", "show this"],
];

export const EXAMPLES = {
  "kseg dump-log --files orders-0/00000000000000000000.log --print-data-log": "Each record, with its key and value",
  "kseg dump-log --files __consumer_offsets-0/00000000000000000000.log --offsets-decoder": "Committed offsets",
};

export const USAGE = `Usage: kseg dump-log --files <a,b,...> [options]

Accepts the same flags as kafka-dump-log.sh, and prints the same output.

Options:
${FLAGS.map(([name, argument, effect]) => `  ${`--${name} ${argument}`.padEnd(32)}${effect}`).join("\n")}
${examplesText(EXAMPLES)}
`;

type FieldType = DumpLogOptions["keyDecoder"];

const FIELD_TYPES = new Map<string, FieldType>([
  ["org.apache.kafka.tools.api.StringDecoder", "string"],
  ["org.apache.kafka.tools.api.IntegerDecoder", "integer"],
  ["org.apache.kafka.tools.api.LongDecoder", "long"],
]);

const wrongUsage = (problem: string, remedy = "add --help to see how it is used"): KsegError =>
  misuse("invalid-flag", problem, remedy);

function suggestFlag(typed: string): string | undefined {
  const [nearest] = FLAGS.map(([name]) => name).sort((a, b) => editDistance(typed, a) - editDistance(typed, b));
  return editDistance(typed, nearest) <= Math.max(2, typed.length / 3) ? `did you mean --${nearest}?` : undefined;
}

/** By name, with their arguments. */
export function splitFlags(args: readonly string[]): Map<string, string | undefined> {
  const given = new Map<string, string | undefined>();
  for (let i = 0; i < args.length && args[i] !== "--"; i++) {
    const [, name, attached] = /^--?([^=]+)(?:=(.*))?$/s.exec(args[i]) ?? [];
    if (name === undefined) continue;
    const argument = FLAGS.find(([known]) => known === name)?.[1];
    if (argument === undefined) throw wrongUsage(`${name} is not a recognized option`, suggestFlag(name));
    if (argument !== "" && given.has(name)) throw wrongUsage(`--${name} is given more than once`);
    const isRequired = argument.startsWith("<");
    const takesNext = attached === undefined && (isRequired || (argument !== "" && !args[i + 1]?.startsWith("-")));
    const value = takesNext ? args[++i] : attached;
    if (isRequired && value === undefined) throw wrongUsage(`--${name} requires an argument`);
    given.set(name, value);
  }
  return given;
}

export function resolveFlags(given: Map<string, string | undefined>) {
  const files = given.get("files");
  if (files === undefined) throw wrongUsage('Missing required argument "[files]"');
  const decode = DECODER_FLAGS.find(([flag]) => given.has(flag))?.[1];
  const typeOf = (flag: string) => (given.has(flag) && !decode ? fieldType(given.get(flag)) : undefined);
  const sizeOf = (flag: string) =>
    given.has(flag) ? Math.min(parseSize(given.get(flag) ?? ""), MAX_INT32) : undefined;
  javaInteger(given, "max-message-size");
  const maxBytes = javaInteger(given, "max-bytes");
  const options: DumpLogOptions = {
    deepIteration: given.has("deep-iteration"),
    printDataLog: given.has("print-data-log"),
    skipRecordMetadata: given.has("skip-record-metadata"),
    decode,
    keyDecoder: typeOf("key-decoder-class"),
    valueDecoder: typeOf("value-decoder-class"),
    // To Kafka, its largest integer means no limit.
    maxBytes: maxBytes === MAX_INT32 ? undefined : maxBytes,
    verifyIndexOnly: given.has("verify-index-only"),
    indexSanityCheck: given.has("index-sanity-check"),
  };
  const common = {
    threads: javaInteger(given, "threads"),
    maxBatchSize: sizeOf("max-batch-size"),
    maxDecompressedSize: sizeOf("max-decompressed-size"),
  };
  return { files: files.replace(/,+$/, "").split(","), options, common };
}

function fieldType(className: string | undefined): FieldType {
  const type = className ? FIELD_TYPES.get(className) : "string";
  if (type) return type;
  const known = [...FIELD_TYPES.keys()].join(", ");
  throw wrongUsage(
    `kseg has no JVM, so it cannot load the decoder ${className}`,
    `use one of ${known}, or pipe \`kseg dump --format '%s'\` into a decoder of your own`,
  );
}

function javaInteger(given: Map<string, string | undefined>, flag: string): number | undefined {
  const text = given.get(flag);
  if (text === undefined) return undefined;
  if (/^\+?\d+$/.test(text) && Number(text) <= MAX_INT32) return Number(text);
  throw wrongUsage(`--${flag} takes a number from 0 to ${MAX_INT32}, not "${text}"`);
}
