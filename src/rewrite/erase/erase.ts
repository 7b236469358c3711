import { refusal, usageError } from "../../base/errors.js";
import { plural } from "../../base/human.js";
import type { SettingsOptions } from "../../cluster/settings/settings.js";
import { Context } from "../../io/context.js";
import type { PartitionLocation } from "../../log/location.js";
import type { Log } from "../../log/log.js";
import { loadProducerState } from "../../log/producer-state.js";
import type { Segment } from "../../log/segment.js";
import { requireNarrowSelection, requireOnePartition, requireUntiered } from "../engine/eligibility.js";
import { planRoll } from "../engine/log-ends.js";
import type { Job, PartitionReport, RewriteOptions, RewriteReport } from "../engine/operation.js";
import { type Plan, removeDeletedFiles } from "../engine/plan.js";
import { type HeaderRule, neededHeaders, planRemoval, type Removal } from "../engine/removal.js";
import { rewrite } from "../engine/rewrite.js";
import { eraseBackup } from "./backup.js";
import { findCopies } from "./copies.js";
import { detailsOf, type EraseDetails, warnOfMisses, warnOfRevival, warnOfStrayLogs } from "./details.js";
import { sortPaths } from "./places.js";
import { findRevived } from "./revival.js";
import { type EraseFilters, loadSelectors, MAX_LISTED, type Selector } from "./selector.js";

export type { EraseDetails };

/** A record is erased if it passes each of `offsets`, `keys`, `headers` and `where` that is given. At least one has to be. */
export interface EraseOptions extends RewriteOptions, SettingsOptions, EraseFilters {
  /** As for `compact`. The erased keys are needed to find older values that would count again. */
  readonly memoryBytes?: number;
  readonly scratch?: string;
}

const LAG_WARNING =
  "The log's last record is erased, and its old format has no header to leave in its place. Consumers read all remaining records, " +
  "but show a lag until another record is written.";

export async function erase(
  path: string | readonly string[],
  options: EraseOptions,
): Promise<RewriteReport<EraseDetails>> {
  const context = new Context(options);
  const selectorOf = await loadSelectors(context, options);
  const { backups, others } = sortPaths(context.disk, path, options);
  if (backups.length > 0) requireSensibleOnBackups(backups, options);
  const ofBackups: PartitionReport<EraseDetails>[] = [];
  // Backups come first, since each notes the state of its partition. By then, every log directory is locked.
  const eraseBackups = async () => {
    for (const location of context.across("erasing backups", backups.slice(ofBackups.length)))
      ofBackups.push(await eraseBackup(context, location, selectorOf(location), options.execute === true));
  };
  if (backups.length > 0 && others.length === 0) {
    await eraseBackups();
    const now = options.now ?? BigInt(Date.now());
    return { operation: "erase", mode: options.execute ? "execute" : "plan", now, notes: [], partitions: ofBackups };
  }
  const prepare = async (job: Job) => {
    requireNarrowSelection({ ...job, selected: [...job.selected, ...backups] }, options, options.offsets !== undefined);
    await eraseBackups();
    const plan = async (log: Log) => {
      requireErasedBackups(log, ofBackups);
      return planErasure(job, log, selectorOf(log), options);
    };
    return { notes: job.node.notes, plan };
  };
  const copies = options.output === undefined ? findCopies(context, others, options) : [];
  const report = await rewrite([...others, ...copies], { name: "erase", takesSetAside: true, prepare }, options);
  return { ...report, partitions: [...report.partitions, ...ofBackups] };
}

function requireSensibleOnBackups(backups: readonly PartitionLocation[], options: EraseOptions): void {
  const file = backups[0].directory;
  if (options.output !== undefined || options.backup !== undefined) {
    const problem = "this is a backup, which is erased only in place";
    throw usageError({ code: "conflicting-options", file, problem, remedy: "leave out `output` and `backup`" });
  }
  if (options.topics === undefined && new Set(backups.map(({ name }) => name?.topic)).size > 1) {
    const problem = "this would remove records from every topic in the backup";
    throw usageError({ code: "needs-topic", problem, remedy: "name the topics with `topics`" });
  }
  if (options.offsets) requireOnePartition(backups);
}

/** Were the partition erased without its backup, `undo` would refuse that backup from then on. */
function requireErasedBackups({ directory, name }: Log, backups: readonly PartitionReport<EraseDetails>[]): void {
  const failed = backups.find(
    ({ outcome, topic, partition }) =>
      outcome === "refused" && topic === (name?.topic ?? null) && partition === (name?.partition ?? null),
  );
  if (!failed) return;
  throw refusal({
    code: "backup-damaged",
    file: directory,
    problem: `it is left as it is, because its backup in ${failed.directory} could not be erased`,
    remedy: "remove the cause and run this again, or leave the backup out and delete it",
  });
}

async function planErasure(job: Job, log: Log, selector: Selector, options: EraseOptions): Promise<Plan<EraseDetails>> {
  const settings = job.node.settingsOf(log);
  // Skipping would exit 0, as if the records were gone.
  requireUntiered(log, job.node, { maySkip: false });
  if (selector.hasOffsets) requireSameTopic(job, log);
  const end = await log.knownEnd();
  const producers = await loadProducerState(log, end);
  const mayRevive = !selector.takesWholeKeys && (!settings.isPolicyKnown || settings.likelyPolicy?.compact);
  const searched: Segment[] = [];
  for (const segment of log.segments) if (await mayHoldMatch(log, segment, selector)) searched.push(segment);
  const isNeeded = neededHeaders(log, producers, end);
  // A gap at a segment's end would look like a lost file.
  const segmentEnds = new Set(settings.likelyPolicy?.compact ? [] : log.segments.map((one) => one.baseOffset));
  const needsHeader: HeaderRule = (batch) => isNeeded(batch) || segmentEnds.has(batch.lastOffset + 1);
  const removals: Removal[] = [];
  log.startPhase("searching", searched);
  for (const segment of searched) {
    const removal = await planRemoval(log, segment, selector, needsHeader);
    if (removal.records > 0) removals.push(removal);
  }
  const reviving = mayRevive ? removals.map(({ step }) => step.segment) : [];
  const revived = await findRevived(log, reviving, selector.matches, MAX_LISTED);

  const last = removals.at(-1);
  const rolls = last?.lowersEnd === true && last.step.segment === log.segments.at(-1);
  const sum = (measure: (removal: Removal) => number) => removals.reduce((total, one) => total + measure(one), 0);
  const leftovers = removeDeletedFiles(log);
  return {
    steps: [
      ...leftovers,
      ...(rolls ? planRoll(log, { ...last, segment: last.step.segment }, producers) : []),
      // Oldest first, so that no tombstone is removed before the value that it hides.
      ...removals.map(({ step }) => step),
    ],
    logEndOffset: end,
    indexIntervalBytes: settings.get("index.interval.bytes"),
    estimatedAfter: {
      segments: log.segments.length + Number(rolls),
      bytes: log.bytes() - sum(({ step }) => log.sizeOf(step.segment) - step.estimatedBytes),
    },
    details: detailsOf(selector, revived, leftovers.length),
    settings: settings.used(),
    notes: explainWhatStays(
      removals.length > 0,
      sum(({ emptiedBatches }) => emptiedBatches),
      selector,
    ),
    warnings: [
      ...warnOfMisses(selector),
      ...warnOfRevival(
        revived,
        settings.isPolicyKnown ? "The topic is compacted, so this" : "If the topic is compacted, this",
      ),
      ...(last?.lowersEnd && last.endOffset === end ? [LAG_WARNING] : []),
      ...(removals.length > 0 ? [warnOfCopies(options)] : []),
      ...warnOfStrayLogs(log),
      ...warnOfOtherDisks(job, log),
    ],
  };
}

/** What was set aside may be of an earlier topic of the same name. A broker makes a stray of a log that has no topic id. */
function requireSameTopic({ node, selected }: Job, log: Log): void {
  const live = log.name?.state === "live" ? undefined : selected.find(({ name }) => name?.state === "live");
  const [ours, theirs] = [log, live ?? log].map((location) => node.topicIdOf(location));
  if (ours === theirs || (log.name?.state === "future" && !(ours && theirs))) return;
  throw refusal({
    code: "not-live",
    file: log.directory,
    problem: "this copy lacks the topic's id, so it may be of another topic, whose offsets mean other records",
    remedy: "erase from it by `keys`, or name it on its own",
  });
}

/** A segment that reaches into later ones holds offsets that its name does not show. */
async function mayHoldMatch(log: Log, segment: Segment, selector: Selector): Promise<boolean> {
  const { baseOffset, nextBaseOffset = Number.POSITIVE_INFINITY } = segment;
  if (selector.overlaps(baseOffset, nextBaseOffset - 1)) return true;
  if (!selector.overlaps(baseOffset, Number.POSITIVE_INFINITY)) return false;
  return selector.overlaps(baseOffset, (await log.endOf(segment)).offset - 1);
}

function explainWhatStays(
  hasMatches: boolean,
  emptiedBatches: number,
  { hasOffsets, undecodable }: Selector,
): string[] {
  if (!hasMatches && undecodable.count > 0) return [];
  if (!hasMatches) return [`No record matches.${hasOffsets ? " Transaction markers are never erased." : ""}`];
  if (emptiedBatches === 0) return [];
  const headers = plural(emptiedBatches, "batch header");
  return [
    `${headers} will stay with no records, to keep a producer's state or mark the end of the log or of a segment.`,
  ];
}

function warnOfCopies({ backup, output }: EraseOptions): string {
  const own =
    backup !== undefined ? ", the one made with `backup` too," : output !== undefined ? ", and the source," : "";
  return `Other replicas and backups${own} still hold the data, and a change of leader serves it again. Erase it on every replica.`;
}

/** A move between disks that finishes later brings the records back. */
function warnOfOtherDisks({ node }: Job, log: Log): string[] {
  if (node.isComplete || !log.logDirectory) return [];
  return [
    "If the broker has other log directories, one may hold a -future copy of this partition: give `brokerConfig` to cover them all.",
  ];
}
