/**
 * The library's messages name its options in backticks, and the command line shows them as flags:
 *
 *   `brokerConfig`                               --broker-config
 *   `highWatermark: "end"`                       --high-watermark end
 *   `after: { offset: 5 }`                       --after 5
 *   `config: { "cleanup.policy": "compact" }`    --config cleanup.policy=compact
 *   `config["cleanup.policy"]`                   --config cleanup.policy
 */

/** The options whose flag is the same name with dashes. */
const SPELLED_ALIKE = (
  "after all allFiles allowEmpty backup balance before bootstrapServer brokerConfig clusterId codec config " +
  "controllerListener deep execute format from fromOffset fromTime highWatermark ignoreFutureTimestamps " +
  "includeActive isolation json kafkaVersion key keySchema latest level limit minDirtyRatio noBackup now offset " +
  "output overlap plan producerId refetch rereadEvery salvage save schemas scratch showSecrets state tail threads " +
  "timestamp to toOffset topicSettings toTime transactionState valueSchema where withoutRemains"
).split(" ");

const FLAGS = new Map([
  ...SPELLED_ALIKE.map((name) => [name, name.replace(/[A-Z]/g, "-$&").toLowerCase()] as const),
  ...Object.entries({
    'config["retention.bytes"]': "retention-bytes",
    'config["retention.ms"]': "retention-ms",
    freeBytes: "free",
    generations: "generation",
    groups: "group",
    headers: "header",
    keys: "key",
    lostNodes: "lost-node",
    maxBatchBytes: "max-batch-size",
    maxDecompressedBytes: "max-decompressed-size",
    memoryBytes: "memory",
    metadataDirectory: "metadata-dir",
    offsets: "offset",
    partitionCounts: "partition-count",
    partitions: "partition",
    pattern: "grep",
    throttleBytesPerSecond: "throttle",
    topics: "topic",
    voters: "voter",
  }),
]);

/** The fields of a result or an error that hold kseg's own words. All others are data. */
const MESSAGE_FIELDS = new Set(["problem", "remedy", "notes", "warnings", "explanation", "broker", "action"]);

const OPTION = /`(\w+)(?:\["([\w.]+)"\]|: ("?[\w.-]+"?|\{ "?[\w.]+"?: "?[\w.,-]+"? \}))?`/g;

function flagOf(name: string, setting?: string, value?: string): string | undefined {
  const ownFlag = FLAGS.get(`${name}["${setting}"]`);
  if (ownFlag) return `--${ownFlag}`;
  if (!FLAGS.has(name)) return undefined;
  const word = setting ?? value?.replace(/^\{ (?:"(.+?)"|\w+): (.+) \}$/, (_, key, of) => (key ? `${key}=${of}` : of));
  return `--${FLAGS.get(name)}${word === undefined ? "" : ` ${word.replaceAll('"', "")}`}`;
}

/** A message puts text from a file in double quotes. That text may hold quotes too, so the outermost two count. */
function translate(message: string, data: readonly string[]): string {
  const prose = message.replace(OPTION, (match) => " ".repeat(match.length));
  return message.replace(OPTION, (match, name, setting, value, at) => {
    const isQuoted = prose.includes('"', at) && prose.lastIndexOf('"', at) >= 0;
    return isQuoted || data.some((text) => text.includes(match)) ? match : (flagOf(name, setting, value) ?? match);
  });
}

function mapStrings(value: unknown, map: (text: string, field: string) => string, field = ""): unknown {
  if (typeof value === "string") return map(value, field);
  if (value instanceof Error && "toJSON" in value) return mapStrings((value.toJSON as () => object)(), map);
  const isList = Array.isArray(value);
  if (!isList && (!value || Object.getPrototypeOf(value) !== Object.prototype || field === "record")) return value;
  // A result can be huge, so only what changes is copied.
  const parts = value as Record<string, unknown>;
  let copy: typeof parts | undefined;
  for (const name in parts) {
    const mapped = mapStrings(parts[name], map, isList ? field : name);
    if (mapped !== parts[name]) (copy ??= Object.assign(isList ? [] : {}, parts))[name] = mapped;
  }
  return copy ?? value;
}

/** A result or an error whose messages name flags. What also occurs in its data or in `args` may be a path, and stays. */
export function withFlagNames<T>(result: T, args: readonly string[] = []): T {
  const data = args.filter((word) => word.includes("`"));
  let namesOptions = false;
  mapStrings(result, (text, field) => {
    if (!text.includes("`")) return text;
    if (MESSAGE_FIELDS.has(field)) namesOptions = true;
    else data.push(text);
    return text;
  });
  if (!namesOptions) return result;
  return mapStrings(result, (text, field) => (MESSAGE_FIELDS.has(field) ? translate(text, data) : text)) as T;
}
