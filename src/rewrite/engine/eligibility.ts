/** Which partitions an operation may touch at all. It never guesses a policy that would delete data. */

import { refusal, usageError } from "../../base/errors.js";
import type { PartitionSelection } from "../../cluster/locate.js";
import type { Node } from "../../cluster/node.js";
import type { SettingsOptions, TopicSettings } from "../../cluster/settings/settings.js";
import { tieringOf } from "../../cluster/tiering.js";
import { partitionKey } from "../../codec/files/names.js";
import { checkpointedOffset, type PartitionLocation } from "../../log/location.js";
import type { Log } from "../../log/log.js";
import { type Job, NotApplicable } from "./operation.js";

export interface CleaningOptions extends SettingsOptions, PartitionSelection {
  /** In place of the checkpointed one. `end` declares every record replicated. */
  readonly highWatermark?: number | "end";
}

/** Holds for every operation. */
export function requireWritable(log: Log, takesSetAside = false): void {
  const { name, directory: file } = log;
  if (log.isMetadata) {
    const problem = "the KRaft metadata log is never written: its lock does not keep a starting controller out";
    throw new NotApplicable({ code: "metadata-log", file, problem });
  }
  if (name && name.state !== "live" && !takesSetAside) {
    const problem = `the broker has marked this directory -${name.state}, so it is only read`;
    throw new NotApplicable({
      code: "not-live",
      file,
      problem,
      remedy: "to change its data, work on a copy under another name",
    });
  }
}

export function requireUntiered(log: Log, node: Node, { maySkip = true } = {}): void {
  const tiering = tieringOf(log, node);
  if (!tiering?.isCertain) return;
  const problem = `the topic uses tiered storage (${tiering.reason}), and the local files do not show what has been uploaded`;
  const fields = { code: "tiered", file: log.directory, problem, remedy: "leave it to its broker" } as const;
  throw maySkip ? new NotApplicable(fields) : refusal(fields);
}

/** Whether the user pointed at the partition, by its path or its topic, rather than at all that a broker has. */
export const isNamed = ({ target }: Job, { topics }: PartitionSelection): boolean =>
  target.kind !== "log-directory" || topics !== undefined;

export function requireSensibleCleaning(job: Job, options: CleaningOptions): void {
  if (options.config?.["cleanup.policy"] !== undefined && !isNamed(job, options)) {
    const problem = 'on a log directory, `config["cleanup.policy"]` would apply to every topic';
    throw usageError({ code: "needs-topic", problem, remedy: "name the topics with `topics`" });
  }
  if (typeof options.highWatermark === "number" && job.selected.length > 1) {
    const problem = "one high watermark cannot apply to several partitions";
    throw usageError({
      code: "needs-partition",
      problem,
      remedy: 'name one partition, or give `highWatermark: "end"`',
    });
  }
}

export function requirePolicy(log: Log, settings: TopicSettings, pass: "compact" | "delete", wasNamed: boolean): void {
  const file = log.directory;

  if (settings.likelyPolicy?.[pass] === false) {
    const problem = `its cleanup.policy does not include ${pass}`;
    throw new NotApplicable({
      code: "policy-excludes",
      file,
      problem,
      // A cluster does not survive the wrong pass on one of its own topics, so none is suggested.
      remedy: settings.isInternal ? undefined : `to override that, give \`config: { "cleanup.policy": "${pass}" }\``,
    });
  }
  if (!settings.isPolicyKnown && !wasNamed) {
    const problem = `its cleanup.policy is not known (${settings.policyDoubt})`;
    const elsewhere = settings.hasMetadataLog
      ? ""
      : "if it is on another disk, give `brokerConfig` or `metadataDirectory`; else, ";
    throw new NotApplicable({
      code: "policy-unknown",
      file,
      problem,
      remedy: `${elsewhere}if the policy includes ${pass}, name the topic with \`topics\``,
    });
  }
}

/** Infinity stands for the log's end. A remark for the plan is added to `notes` where the value is an assumption. */
export function claimedHighWatermark(log: Log, { highWatermark }: CleaningOptions, notes: string[]): number {
  if (highWatermark !== undefined) return highWatermark === "end" ? Number.POSITIVE_INFINITY : highWatermark;
  if (!log.logDirectory) {
    notes.push("The partition is not in a log directory, so it counts as replicated to its end.");
    return Number.POSITIVE_INFINITY;
  }
  const checkpointed = checkpointedOffset(log, "highWatermark");
  if (checkpointed !== undefined || log.bytes() === 0) return checkpointed ?? 0;
  throw refusal({
    code: "high-watermark-unknown",
    file: log.logDirectory.checkpointPath("highWatermark"),
    problem: "there is no entry for this partition, so it is not known how much of it was replicated",
    remedy: 'give `highWatermark: N`, or `highWatermark: "end"` if all of it was',
  });
}

/** For operations that remove whatever they are told to: never all topics at once, and offsets only in one partition. */
export function requireNarrowSelection(job: Job, selection: PartitionSelection, goesByOffset: boolean): void {
  if (!isNamed(job, selection)) {
    const problem = "on a log directory, this would remove records from every topic";
    throw usageError({ code: "needs-topic", problem, remedy: "name the topics with `topics`, or name a partition" });
  }
  if (goesByOffset) requireOnePartition(job.selected);
}

/** Replicas and copies of one partition share their offsets. */
export function requireOnePartition(locations: readonly PartitionLocation[]): void {
  const partitions = new Set(locations.map(({ name, directory }) => (name ? partitionKey(name) : directory)));
  if (partitions.size > 1) {
    const problem = "the same offset is a different record in each partition";
    throw usageError({ code: "needs-partition", problem, remedy: "choose one with `partitions`" });
  }
}
