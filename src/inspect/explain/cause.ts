/** What the parts of `explain` share. */

import { shellPath, shellWord } from "../../base/shell.js";
import type { Node } from "../../cluster/node.js";
import type { SettingsOptions, TopicSettings } from "../../cluster/settings/settings.js";
import type { Log } from "../../log/log.js";

/** Names a cause, for programs. */
export type CauseCode =
  | "damage"
  | "never-cleaned"
  | "high-watermark"
  | "active-segment"
  // Retention
  | "retention-due"
  | "retention-unlimited"
  | "within-retention"
  | "future-timestamp"
  | "wrong-unit-timestamp"
  | "no-timestamps"
  | "time-index"
  // Compaction
  | "compaction-due"
  | "stops-cleaner"
  | "cleaner-disabled"
  | "stale-checkpoint"
  | "open-transaction"
  | "min-compaction-lag"
  | "dirty-ratio"
  | "delete-horizon"
  | "all-live";

/** One reason why a partition is not shrinking. */
export interface Cause {
  readonly code: CauseCode;
  /** In a sentence or two. */
  readonly explanation: string;
  /** Where it takes hold. */
  readonly offset?: number;
  /** The one that it turns on, as stored. */
  readonly timestamp?: bigint;
  readonly file?: string;
  readonly position?: number;
  /** What it keeps from retention or from the cleaner. Two causes can hold the same bytes. */
  readonly heldBytes: number;
  /** What to run next. It changes nothing. */
  readonly command?: string;
}

export interface ExplainJob {
  readonly log: Log;
  readonly node: Node;
  readonly settings: TopicSettings;
  readonly options: SettingsOptions & { readonly now?: bigint; readonly highWatermark?: number | "end" };
  readonly nowMs: number;
  /** Infinity stands for the log's end. */
  readonly highWatermark: number;
}

export const readingCommand = ({ log }: ExplainJob, name: string, ...flags: string[]): string =>
  ["kseg", name, shellPath(log.directory), ...flags].join(" ");

/** With the flags that make the plan use the same settings and clock as the explanation. */
export function planningCommand(job: ExplainJob, name: "compact" | "retain", ...flags: string[]): string {
  const { config = {}, brokerConfig, metadataDirectory, now, highWatermark } = job.options;
  const given = [
    ...Object.entries(config).map(([setting, value]) => ["--config", `${setting}=${value}`]),
    ["--broker-config", brokerConfig],
    ["--metadata-dir", metadataDirectory],
    ["--high-watermark", highWatermark],
    ["--now", now],
  ];
  const words = given.flatMap(([flag, value]) => (value === undefined ? [] : [`${flag}`, shellWord(String(value))]));
  return readingCommand(job, name, ...words, ...flags);
}
