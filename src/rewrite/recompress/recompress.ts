import { MAX_INT32 } from "../../base/bytes.js";
import { usageError } from "../../base/errors.js";
import { formatBytes, plural } from "../../base/human.js";
import type { Node } from "../../cluster/node.js";
import type { SettingsOptions, TopicSettings } from "../../cluster/settings/settings.js";
import { type CodecName, requireLevel } from "../../codec/compression/codec.js";
import { CODECS } from "../../codec/compression/codecs.js";
import type { Log } from "../../log/log.js";
import type { RecompressEdit } from "../engine/editors.js";
import { requireUntiered } from "../engine/eligibility.js";
import { type Job, NotApplicable, type RewriteOptions, type RewriteReport } from "../engine/operation.js";
import type { Plan, Step } from "../engine/plan.js";
import { rewrite } from "../engine/rewrite.js";
import { addCounts, trySegments } from "./trial.js";

/** The options of `recompress`. */
export interface RecompressOptions extends RewriteOptions, SettingsOptions {
  /** `topic` is each topic's own `compression.type`, at its own level. */
  readonly codec: CodecName | "topic";
  /** gzip and zstd only. Giving one redoes even the batches that already have the codec. */
  readonly level?: number;
}

/** What `recompress` reports of each partition. */
export interface RecompressDetails {
  readonly codec: CodecName;
  /** Null where the codec has no levels. */
  readonly level: number | null;
  readonly batches: number;
  readonly batchesRecompressed: number;
  /** Batches that will newly be larger than `max.message.bytes`. */
  readonly batchesOversized: number;
}

export async function recompress(
  path: string | readonly string[],
  options: RecompressOptions,
): Promise<RewriteReport<RecompressDetails>> {
  const { codec, level } = options;
  if (level !== undefined && codec === "topic") {
    throw usageError({
      code: "conflicting-options",
      problem: '`codec: "topic"` takes each topic\'s own level',
      remedy: "leave out `level`",
    });
  }
  if (level !== undefined && codec !== "topic") requireLevel(codec, CODECS[codec].levels, level);
  const prepare = async ({ node }: Job) => ({
    notes: node.notes,
    plan: (log: Log) => planRecompression(log, node, options),
  });
  return rewrite(path, { name: "recompress", prepare }, options);
}

function codecFor(
  log: Log,
  settings: TopicSettings,
  { codec, level }: RecompressOptions,
): Omit<RecompressEdit, "maxMessageBytes"> {
  if (codec !== "topic") return { kind: "recompress", codec, level, redoesSameCodec: level !== undefined };
  const type = settings.get("compression.type");
  if (type === "producer") {
    const problem =
      settings.hasMetadataLog || settings.sourceOf("compression.type") !== "default"
        ? "its compression.type is producer, which leaves the codec to each producer"
        : "no compression.type is known for it, since no metadata log was found";
    throw new NotApplicable({
      code: "codec-is-producer",
      file: log.directory,
      problem,
      remedy: "name a codec with `codec`",
    });
  }
  const ownLevel = type === "gzip" || type === "zstd" ? settings.get(`compression.${type}.level`) : undefined;
  return {
    kind: "recompress",
    codec: type,
    level: type === "gzip" && ownLevel === -1 ? undefined : ownLevel,
    redoesSameCodec: false,
  };
}

async function planRecompression(log: Log, node: Node, options: RecompressOptions): Promise<Plan<RecompressDetails>> {
  const settings = node.settingsOf(log);
  requireUntiered(log, node);
  const edit = { ...codecFor(log, settings, options), maxMessageBytes: settings.get("max.message.bytes") };
  const willWrite = options.execute === true || options.output !== undefined;
  let oversizedWritten = 0;
  const steps: Step[] = [];
  const after = { segments: 0, bytes: 0 };
  log.startPhase("checking");
  const trials = await trySegments(log, { edit, willWrite });
  for (const [slot, segment] of log.segments.entries()) {
    const { batchesRecompressed, estimatedBytes } = trials[slot];
    const changes = batchesRecompressed > 0;
    if (changes)
      steps.push({
        kind: "replace",
        segment,
        edit,
        aborted: await log.abortsIn(segment),
        estimatedBytes,
        onEdited: (tally) => (oversizedWritten += tally.batchesOversized),
      });
    after.segments += Math.max(Math.ceil(estimatedBytes / (options.maxSegmentBytes ?? MAX_INT32)), 1);
    after.bytes += changes ? estimatedBytes : log.sizeOf(segment);
  }

  const { codec } = edit;
  const { batches, batchesRecompressed, batchesOversized, batchesNewToCodec } = addCounts(trials);
  const level = edit.level ?? CODECS[codec].levels?.default ?? null;
  const splits = after.segments - log.segments.length;
  return {
    steps,
    logEndOffset: await log.knownEnd(),
    indexIntervalBytes: settings.get("index.interval.bytes"),
    estimatedAfter: after,
    details: { codec, level, batches, batchesRecompressed, batchesOversized },
    settings: settings.used(),
    notes:
      splits > 0
        ? [`Segments that would exceed 2 GiB are split, which makes about ${plural(splits, "more segment")}.`]
        : [],
    warnings: [
      ...(willWrite ? [] : warnOfOversized(batchesOversized, edit)),
      ...warnOfClients(batchesNewToCodec, edit),
    ],
    conclude: () => ({
      details: { batchesOversized: oversizedWritten },
      warnings: warnOfOversized(oversizedWritten, edit),
    }),
  };
}

function warnOfOversized(count: number, { maxMessageBytes }: RecompressEdit): string[] {
  if (count === 0) return [];
  return [
    `${plural(count, "batch", "batches")} will exceed max.message.bytes (${formatBytes(maxMessageBytes)}). Brokers serve and replicate them, but mirrors and old clients with a fixed fetch size can stall.`,
  ];
}

function warnOfClients(batchesNewToCodec: number, { codec }: RecompressEdit): string[] {
  if (codec === "none" || codec === "gzip" || batchesNewToCodec === 0) return [];
  const lacking = `clients with no ${codec} codec, such as KafkaJS without a plug-in,`;
  const who =
    codec === "zstd" ? `Consumers and brokers older than Kafka 2.1, and ${lacking}` : `Consumers on ${lacking}`;
  return [`${who} cannot read the result, and stop there.`];
}
