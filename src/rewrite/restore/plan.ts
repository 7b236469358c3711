/** Makes one plan for a whole cluster. It only reads, and the same inputs give the same plan. */

import { refusal, usageError } from "../../base/errors.js";
import { globPattern } from "../../cluster/locate.js";
import { HIDDEN, isSensitiveSetting } from "../../codec/schemas/decoders.js";
import { type MetadataState, metadataStateOf } from "../../inspect/cluster/metadata-state.js";
import type { Context } from "../../io/context.js";
import { readDescribedTopics } from "./described-topics.js";
import { derivedId, digestOf } from "./ids.js";
import { obstaclesOfNode, type Source } from "./inputs.js";
import { planNodes } from "./node-part.js";
import type { RestoreOptions } from "./options.js";
import type { RestorePlan } from "./plan-file.js";
import { checkCoverage, planVoters } from "./quorum.js";
import { describeRecovery, isOldLog } from "./recovery.js";
import { featuresFor, KAFKA_VERSIONS, METADATA_VERSION, releaseAt } from "./releases.js";
import { FullImage, readRemains } from "./remains.js";
import { listed, Remarks, type RestoredTopic } from "./report.js";
import { encodeSnapshot } from "./snapshot.js";
import type { Survey } from "./survey.js";
import { withSettings } from "./topic-settings.js";
import { EPOCH_MARGIN, type PlannedTopic, planTopics } from "./topics.js";

/** Ids were also given to producers that never wrote, or whose batches were not read. No cluster has allocated this many. */
const PRODUCER_ID_MARGIN = 2n ** 32n;
/** So that any copy of the old metadata log, seen or not, is behind the new one. */
const OFFSET_MARGIN = 1_000_000;

export async function makePlan(context: Context, sources: readonly Source[], options: RestoreOptions) {
  const remarks = new Remarks();
  remarks.obstacles.push(...sources.flatMap(obstaclesOfNode));
  const { state, orphans } = metadataStateOf(sources, options.lostNodes);
  const patterns = (options.topics ?? []).map(globPattern);
  const isNamed = (topic: string) => patterns.some((pattern) => pattern.test(topic));
  const isWanted = (topic: string) => isNamed(topic) || options.generations?.some((one) => one.startsWith(`${topic}=`));
  if ((state === "healthy" || state === "old-topic") && !orphans.some(({ topic }) => isWanted(topic)))
    throw remarks.obstacles[0] ?? nothingToRestore(state, sources, [...new Set(orphans.map(({ topic }) => topic))]);
  if (Object.keys(options.config ?? {}).length > 0 && patterns.length === 0)
    throw usageError({
      code: "needs-topic",
      problem: "`config` does not say which topics it is for",
      remedy: "name them with `topics`",
    });

  const unknownSettings = new Set<string>();
  const described =
    options.topicSettings === undefined
      ? new Map()
      : readDescribedTopics(context.disk, options.topicSettings, unknownSettings);
  if (unknownSettings.size > 0)
    remarks.notes.push(`These are not settings of Apache Kafka, and are left out: ${listed([...unknownSettings])}.`);
  const { remains, origin } = await readRemains(context, sources, options, remarks);
  if (state === "old-topic" && !remains?.isTrusted && remarks.obstacles.length === 0) {
    const problem = "the cluster's metadata is intact, and recovering a topic must not lose any of it";
    throw refusal({
      code: "needs-metadata-copy",
      problem,
      remedy: "give the newest copy with `metadataDirectory`, and leave out `withoutRemains`",
    });
  }
  const clusterId = clusterIdOf(sources, options);
  const survey: Survey = { state, clusterId, sources, remains, described, options, isNamed, remarks };
  checkCoverage(survey);
  const planned = planTopics(survey);
  const unused = options.topics?.find((_, slot) => !planned.some(({ name }) => patterns[slot].test(name)));
  // An obstacle may be what hides the topic: a node that was left out, or the metadata that tells of its deletion.
  if (unused !== undefined && remarks.obstacles.length === 0)
    throw usageError({ code: "nothing-selected", problem: `no topic matches "${unused}"`, remedy: "check `topics`" });
  const topics = withSettings(planned, survey);
  const nodes = planNodes(planned, survey);
  const voters = planVoters(survey, nodes);

  const carried = remains?.image ?? new FullImage();
  const { kafkaVersion, features } = planRelease(survey, planned, carried);
  const nextProducerId = producerIdAbove(sources, carried);
  const { epoch, endOffset } = planLogPosition(survey);
  const bytes = encodeSnapshot({
    epoch,
    voters,
    features,
    topics,
    nextProducerId,
    brokerId: sources[0].node.id,
    carried,
  });
  const snapshot = { endOffset, epoch, bytes: bytes.toString("base64") };

  const recovered = describeRecovery(survey, planned, carried);
  const { obstacles, ...said } = remarks;
  const summary = {
    state,
    clusterId,
    kafkaVersion,
    voters: voters.map(({ voterId, endpoints: [first] }) => ({
      id: voterId,
      host: first?.host ?? "",
      port: first?.port ?? 0,
    })),
    remains: origin,
    nextProducerId: String(nextProducerId),
    topics: topics.map(withoutSecrets),
    recovered,
    ...said,
  };
  const plan: RestorePlan = { id: digestOf([snapshot, nodes]).slice(0, 12), summary, snapshot, nodes };
  return { plan, obstacles };
}

const highest = (sources: readonly Source[], of: (source: Source) => number | null | undefined, least = 0): number =>
  Math.max(least, ...sources.map((source) => of(source) ?? 0));

function planRelease(survey: Survey, planned: readonly PlannedTopic[], carried: FullImage) {
  const { sources, remains, options, remarks } = survey;
  const areAllKnown = remains?.isTrusted === true && isOldLog(survey, planned);
  const level = carried.features.get(METADATA_VERSION);
  const shown = releaseAt(
    areAllKnown && level ? level : highest(sources, ({ traces }) => traces.metadataVersion, level),
  );
  const kafkaVersion = options.kafkaVersion ?? shown;
  if (KAFKA_VERSIONS.indexOf(kafkaVersion) < KAFKA_VERSIONS.indexOf(shown))
    remarks.warnings.push(
      `The data was written by Kafka ${shown} or later, and Kafka ${kafkaVersion} may not read all of its groups and transactions.`,
    );
  const features = featuresFor(kafkaVersion, carried.features, {
    isAskedFor: options.kafkaVersion !== undefined,
    areAllKnown,
  });
  return { kafkaVersion, features };
}

/** Where the new metadata log begins: past every old one. */
function planLogPosition({ sources, remains }: Survey): { epoch: number; endOffset: number } {
  const epoch = highest(sources, ({ metadata }) => metadata?.leaderEpoch, remains?.endEpoch) + EPOCH_MARGIN;
  const endOffset = highest(sources, ({ metadata }) => metadata?.logEndOffset, remains?.endOffset) + OFFSET_MARGIN;
  if (epoch >= 2 ** 31 || sources.some(({ node }) => node.id >= 2 ** 31))
    throw refusal({
      code: "limit-exceeded",
      problem: "a node's id, or the epoch of a metadata log, is past Kafka's limit",
      remedy: "check the nodes with `kseg verify`",
    });
  return { epoch, endOffset };
}

function nothingToRestore(state: MetadataState, sources: readonly Source[], deleted: readonly string[]) {
  const hasData = sources.some(({ partitions, metadata }) => metadata || partitions.length > 0);
  if (!hasData)
    return refusal({
      code: "metadata-healthy",
      problem: "these nodes hold no partitions, so there is nothing to restore",
      remedy: "give the brokers too",
    });
  return refusal({
    code: "metadata-healthy",
    problem: "the quorum looks healthy: most of the controllers have an intact metadata log, or were not given",
    remedy:
      state === "old-topic"
        ? `to recover the old folders of ${listed(deleted)}, name the topic with \`topics\``
        : "start the controllers that have it first, and the other nodes copy it; name a controller that is permanently lost with `lostNodes`",
  });
}

function clusterIdOf(sources: readonly Source[], { clusterId: given }: RestoreOptions): string {
  const own = sources.find(({ node }) => node.clusterId !== null)?.node.clusterId;
  if (own && given !== undefined && given !== own)
    throw usageError({
      code: "conflicting-options",
      problem: `the nodes have the cluster id "${own}", and \`clusterId\` is only for data that has none`,
    });
  const shape = sources.map(({ node, partitions }) => [
    node.id,
    partitions.map(({ topic, logEndOffset, digests }) => [topic, logEndOffset, digests.values.at(-1)]),
  ]);
  return own ?? given ?? derivedId("cluster", shape);
}

function producerIdAbove(sources: readonly Source[], { nextProducerId }: FullImage): bigint {
  let seen = nextProducerId;
  for (const id of sources.map(({ traces }) => BigInt(traces.maxProducerId))) if (id > seen) seen = id;
  if (seen < 2n ** 63n - 3n * PRODUCER_ID_MARGIN) return (seen / 1000n + 1n) * 1000n + PRODUCER_ID_MARGIN;
  const problem = `the data has the producer id ${seen}, and Kafka has too few above it`;
  throw refusal({
    code: "limit-exceeded",
    problem,
    remedy: "no broker allocates such an id: find the batch with `kseg dump`",
  });
}

const withoutSecrets = (topic: RestoredTopic): RestoredTopic => ({
  ...topic,
  settings: topic.settings.map((one) => (isSensitiveSetting(one.name) ? { ...one, value: HIDDEN } : one)),
});
