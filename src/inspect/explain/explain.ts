/** Why a partition is not shrinking. The verdicts are those of `compact` and `retain`; this only says what bounds them. */

import { usageError } from "../../base/errors.js";
import { locateTargets, type PartitionSelection, selectEach } from "../../cluster/locate.js";
import { Node } from "../../cluster/node.js";
import type { SettingsOptions, UsedSetting } from "../../cluster/settings/settings.js";
import { tieringOf } from "../../cluster/tiering.js";
import { type CommonOptions, Context, withinMemory } from "../../io/context.js";
import { checkpointedOffset } from "../../log/location.js";
import { Log } from "../../log/log.js";
import { isMetadataLog } from "../query/secrecy.js";
import { type Cause, type ExplainJob, readingCommand } from "./cause.js";
import { explainCompaction } from "./compaction.js";
import { explainKey, type KeyReason } from "./key.js";
import { readOutline } from "./outline.js";
import { explainRetention } from "./retention.js";

/** The options of `explain`. */
export interface ExplainOptions extends CommonOptions, PartitionSelection, SettingsOptions {
  /** As for `compact`, whose first pass this runs. */
  readonly memoryBytes?: number;
  readonly scratch?: string;
  /** The clock, in epoch milliseconds. */
  readonly now?: bigint;
  /** In place of the checkpointed one. */
  readonly highWatermark?: number | "end";
  /** Also says why this key's records are still there. A string is taken as UTF-8. */
  readonly key?: Uint8Array | string;
}

/** What `explain` found. */
export interface Explanation {
  readonly directory: string;
  readonly now: bigint;
  readonly bytes: number;
  readonly segmentCount: number;
  readonly logStartOffset: number;
  readonly logEndOffset: number;
  /** Those that hold the most come first. */
  readonly causes: readonly Cause[];
  /** With `key`: its records by reason, oldest first. Empty if the log has none. */
  readonly keyReasons?: readonly KeyReason[];
  readonly settings: readonly UsedSetting[];
  /** What had to be assumed. */
  readonly notes: readonly string[];
}

/** Of a list of paths, each partition that the options select. Of a single path, they must select one. */
export async function explain(path: string | readonly string[], options: ExplainOptions): Promise<Explanation[]> {
  const context = new Context(withinMemory(options));
  const targets = locateTargets(context.disk, path);
  const selected = selectEach(context.disk, targets, options);
  const needsPartition = (file: string, remedy: string, problem = "this is not one partition") =>
    usageError({ code: "needs-partition", file, problem, remedy });
  const file = targets.find((target) => target.kind === "file");
  if (file) throw needsPartition(file.path, `name the directory, ${file.location.directory}`);
  if (typeof path === "string" && selected.length !== 1)
    throw needsPartition(path, "name one or more; `kseg stats` shows which are the largest");
  if (typeof options.highWatermark === "number" && selected.length > 1)
    throw needsPartition(
      targets[0].path,
      "name one partition",
      "one high watermark cannot apply to several partitions",
    );
  const nodeOf = await Node.openAll(context, targets, options);
  const explanations: Explanation[] = [];
  for (const { target, location } of selected)
    explanations.push(await explainPartition(await Log.open(context, location), nodeOf(target), options));
  return explanations;
}

async function explainPartition(log: Log, node: Node, options: ExplainOptions): Promise<Explanation> {
  const settings = node.settingsOf(log);
  const now = options.now ?? BigInt(Date.now());
  const notes = [...node.notes];
  const claimed = options.highWatermark ?? checkpointedOffset(log, "highWatermark");
  if (claimed === undefined)
    notes.push("No high watermark is checkpointed, so the log counts as replicated to its end.");
  const highWatermark = typeof claimed === "number" ? claimed : Number.POSITIVE_INFINITY;
  const job = { log, node, settings, options, nowMs: Number(now), highWatermark };

  const exemption = findExemption(job);
  const passes = exemption ? { compact: false, delete: false } : choosePasses(job, notes);
  const { offset: end, doubt } = await log.end();
  const compaction = passes.compact ? await explainCompaction(job) : undefined;
  const retention = passes.delete ? await explainRetention(job, end, notes) : [];
  const key = typeof options.key === "string" ? Buffer.from(options.key) : options.key;
  const keyReasons =
    key && (await explainKey(job, key, compaction?.outline ?? (await readOutline(job)), compaction?.pass));
  const causes = [...(exemption ? [exemption] : []), ...retention, ...(compaction?.causes ?? [])];
  if (doubt) {
    const { file, position, problem } = doubt;
    const explanation = `kseg neither compacts nor deletes anything, since ${problem}.`;
    causes.push({ code: "damage", explanation, file, position, heldBytes: 0, command: readingCommand(job, "verify") });
  }
  return {
    directory: log.directory,
    now,
    bytes: log.bytes(),
    segmentCount: log.segments.length,
    logStartOffset: log.startOffset,
    logEndOffset: end,
    causes: causes.sort((a, b) => b.heldBytes - a.heldBytes),
    keyReasons,
    settings: [...settings.used(), ...node.broker.used().filter(({ source }) => source !== "default")],
    notes,
  };
}

function findExemption({ log, node, settings }: ExplainJob): Cause | undefined {
  const state = log.name?.state ?? "live";
  const { likelyPolicy: policy } = settings;
  const reasons: [boolean, string][] = [
    [
      isMetadataLog(log, log.directory),
      "This is the KRaft metadata log, which the controller deletes once a snapshot covers it.",
    ],
    [state === "delete", "The broker has marked this directory for deletion, and removes it once it runs."],
    [state === "stray", "The broker has set this directory aside as not its own, and never cleans it."],
    [state === "future", "This replica is being moved from another log directory."],
    [
      tieringOf(log, node)?.isCertain === true,
      "The topic uses tiered storage. A segment is deleted only after it is uploaded, which the local files do not show.",
    ],
    [policy !== undefined && !policy.compact && !policy.delete, "The topic's cleanup.policy is empty."],
  ];
  const explanation = reasons.find(([applies]) => applies)?.[1];
  return explanation === undefined ? undefined : { code: "never-cleaned", explanation, heldBytes: log.bytes() };
}

/** Nothing is deleted on the strength of a guess here, so one is made, and said. */
function choosePasses({ log, settings }: ExplainJob, notes: string[]): { compact: boolean; delete: boolean } {
  const { likelyPolicy, isPolicyKnown, policyDoubt } = settings;
  if (isPolicyKnown) return settings.get("cleanup.policy");
  const wasCleaned = checkpointedOffset(log, "cleaner") !== undefined;
  const hasLimit = settings.sourceOf("retention.ms") === "flag" || settings.sourceOf("retention.bytes") === "flag";
  const guess = likelyPolicy ?? { compact: wasCleaned || !hasLimit, delete: hasLimit || !wasCleaned };
  const assumed =
    guess.compact && guess.delete
      ? "both compaction and retention are explained"
      : `${guess.compact ? "compact" : "delete"} is assumed`;
  notes.push(
    `The cleanup.policy is not known (${policyDoubt}), so ${assumed}. Find it out before you change anything, and give it with \`config: { "cleanup.policy": ... }\``,
  );
  return guess;
}
