import { formatDuration } from "../../base/human.js";
import type { Node } from "../../cluster/node.js";
import { mayHaveOtherReplicas } from "../../cluster/replica-advice.js";
import type { TopicSettings } from "../../cluster/settings/settings.js";
import type { CleaningVerdict } from "../../inspect/cleaning/pass.js";
import { unlessMalformed } from "../../log/damage.js";
import { checkpointedOffset } from "../../log/location.js";
import type { Log } from "../../log/log.js";
import type { CompactOptions } from "./compact.js";

/** What a compaction removes that its broker might have kept. */
export function warnOfCleaning(
  { removed, dropped, stamped }: CleaningVerdict,
  settings: TopicSettings,
  { tombstones = "expire", brokerConfig }: Pick<CompactOptions, "tombstones" | "brokerConfig">,
): string[] {
  // The metadata log does not record what server.properties makes the default.
  const unseen = settings.areOverridesKnown
    ? brokerConfig === undefined && "the broker's server.properties"
    : "the topic";
  const option = (name: string) => `${settings.areOverridesKnown ? "`brokerConfig` or " : ""}\`config["${name}"]\``;
  const warnOfDefault = (name: "min.compaction.lag.ms" | "delete.retention.ms", effect: string) => {
    const source = settings.sourceOf(name);
    const isAssumed = source === "default" || (source === "broker-config" && !settings.areOverridesKnown);
    if (!unseen || !isAssumed) return false;
    const assumed = `${source === "default" ? "Kafka's" : "the broker's"} default, ${formatDuration(settings.get(name))}`;
    return `${name} is not known, so ${assumed}, is assumed. If ${unseen} sets more, ${effect}: give ${option(name)} to be sure.`;
  };
  return [
    dropped.size > 0 &&
      !settings.isPolicyKnown &&
      `The cleanup.policy is not known (${settings.policyDoubt}). If it is not compact, this removes records that the broker would keep.`,
    dropped.size > 0 && warnOfDefault("min.compaction.lag.ms", "this removes records that the broker would still keep"),
    tombstones === "expire" &&
      stamped.size + removed.tombstones > 0 &&
      warnOfDefault("delete.retention.ms", "tombstones are removed before slow consumers have read them"),
    tombstones === "purge" &&
      removed.tombstones > 0 &&
      "A consumer or replica that has not yet read the purged tombstones will keep those keys permanently.",
  ].filter((warning) => typeof warning === "string");
}

/** `highWatermark` can reach past what the checkpoint shows to be replicated. */
export function warnOfUnreplicated(log: Log, node: Node, cleanedBelowOffset: number): string[] {
  const replicated = unlessMalformed(() => checkpointedOffset(log, "highWatermark")) ?? Number.POSITIVE_INFINITY;
  if (cleanedBelowOffset <= Math.max(replicated, log.startOffset) || !mayHaveOtherReplicas(log, node)) return [];
  return [
    `The records from offset ${replicated} on may not be on the leader. If they are truncated later, the values that they ` +
      "replace here are lost.",
  ];
}
