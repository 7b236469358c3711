/** The notes and warnings of a retention plan. */
import { formatTime, plural } from "../../base/human.js";
import type { TopicSettings } from "../../cluster/settings/settings.js";
import type { RetentionVerdict } from "../../inspect/retention/pass.js";
import { describeTimestamp, meantTime } from "../../inspect/retention/segment-times.js";
import type { UnreadLoss } from "./readers.js";

export function explainWhatStays(verdict: RetentionVerdict, highWatermark: number, ignoresFuture: boolean): string[] {
  const { isHeldByHighWatermark, activeDamage, blocker } = verdict;
  if (activeDamage)
    return [
      `The active segment stays because it is damaged at byte ${activeDamage.position}: ${activeDamage.problem}.`,
    ];
  if (isHeldByHighWatermark)
    return [`Segments that reach past the high watermark, ${highWatermark}, stay although they are past the limit.`];
  if (!blocker) return [];
  const record = `Offset ${blocker.firstOffset} is ${describeTimestamp(blocker.firstTimestamp, blocker.fault)}`;
  return [
    ignoresFuture
      ? `${record}. Its segment stays, since neither the file's time nor the next record shows that it is old.`
      : `${record}, which keeps its segment and all later ones. To delete it anyway, add \`ignoreFutureTimestamps\`.`,
  ];
}

export function warnOfMisdated({ misdated }: RetentionVerdict): string[] {
  return Array.from(misdated.values(), ({ fault, records, firstOffset, largestTimestamp }) => {
    const subject = `This deletes ${plural(records, "record")}, from offset ${firstOffset} on,`;
    const latest = formatTime(meantTime(largestTimestamp, fault));
    if (fault === "future") return `${subject} dated as late as ${latest}, which a broker would keep.`;
    const reading = fault === "seconds" ? "A broker reads that as 1970" : "A broker would keep such records";
    return `${subject} stamped in ${fault}. ${reading}; the latest was really written at ${latest}.`;
  });
}

export function warnOfUnlimited({ expired }: RetentionVerdict, settings: TopicSettings): string[] {
  const makesRoom = expired.some(({ rule }) => rule === "free");
  const isUnlimited = makesRoom && settings.sourceOf("retention.ms") === "topic" && settings.get("retention.ms") < 0;
  return isUnlimited ? ["The topic has retention.ms=-1, so someone meant to keep its records permanently."] : [];
}

/** The metadata log does not record what `server.properties` makes the default, so only that file can settle it. */
export function warnOfAssumedPolicy(
  { expired }: RetentionVerdict,
  settings: TopicSettings,
  hasBrokerConfig: boolean,
): string[] {
  if (expired.every(({ rule }) => rule === "log-start")) return [];
  if (!settings.isPolicyKnown && !settings.likelyPolicy) {
    return [
      `The topic's own settings are not known (${settings.policyDoubt}). If it is compacted, or has longer limits of ` +
        "its own, this deletes records that its broker would keep.",
    ];
  }
  if (hasBrokerConfig || settings.sourceOf("cleanup.policy") !== "default") return [];
  return [
    "The topic sets no cleanup.policy, so Kafka's default, delete, is assumed. If the broker's server.properties has " +
      "log.cleanup.policy=compact, this deletes records that it would keep: give `brokerConfig` to be sure.",
  ];
}

export const warnOfUnread = (losses: readonly UnreadLoss[] | undefined, newStart: number): string[] =>
  (losses ?? []).map(
    ({ group, fromOffset }) => `Group ${group} loses offsets ${fromOffset} to ${newStart - 1} unread.`,
  );
