import { basename } from "node:path";
import { type ErrorFields, refusal, usageError } from "../../base/errors.js";
import { plural } from "../../base/human.js";
import type { SettingsOptions, TopicSettings } from "../../cluster/settings/settings.js";
import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import { parseOffsetFileName } from "../../codec/files/names.js";
import { RecordFilter, type RecordFilters } from "../../inspect/query/filter.js";
import { Context } from "../../io/context.js";
import type { Log } from "../../log/log.js";
import { loadProducerState } from "../../log/producer-state.js";
import type { Segment } from "../../log/segment.js";
import { requireNarrowSelection, requireUntiered } from "../engine/eligibility.js";
import { planRoll } from "../engine/log-ends.js";
import type { Job, RewriteOptions, RewriteReport } from "../engine/operation.js";
import { type Plan, removeDeletedFiles } from "../engine/plan.js";
import { type HeaderRule, neededHeaders, planRemoval, type RecordChoice, type Removal } from "../engine/removal.js";
import { rewrite } from "../engine/rewrite.js";
import { findCopies } from "./copies.js";
import { findRevived, type Revived } from "./revival.js";

/** Both ends are included. */
export interface OffsetRange {
  readonly firstOffset: number;
  readonly lastOffset: number;
}

/** A record is erased if it passes each of `offsets`, `keys` and `headers` that is given. At least one has to be. */
export interface EraseOptions extends RewriteOptions, SettingsOptions, Pick<RecordFilters, "keys" | "headers"> {
  /** As for `compact`. The erased keys are needed to find older values that would count again. */
  readonly memoryBytes?: number;
  readonly scratch?: string;
  /** Any one has to match. */
  readonly offsets?: readonly (number | OffsetRange)[];
}

/** What `erase` reports of each partition. */
export interface EraseDetails {
  readonly records: number;
  /** Where they are: the first 1,000 runs of offsets. */
  readonly offsets: readonly OffsetRange[];
  /** Older values that become the current ones of their keys: how many, and the first 1,000 offsets. */
  readonly revivedRecords: number;
  readonly revivedOffsets: readonly number[];
  /** Files that the broker had marked `.deleted`. */
  readonly leftoversRemoved: number;
}

const MAX_LISTED = 1000;

const LAG_WARNING =
  "The log's last record goes, and its old format has no header to leave in its place. Consumers read all that stays, " +
  "but show a lag until another record is written.";

export async function erase(
  path: string | readonly string[],
  options: EraseOptions,
): Promise<RewriteReport<EraseDetails>> {
  const selector = new Selector(options);
  const prepare = async (job: Job) => {
    requireNarrowSelection(job, options, selector.hasOffsets);
    return {
      notes: job.node.notes,
      plan: (log: Log) => planErasure(job, log, selector, options),
    };
  };
  const copies = options.output === undefined ? findCopies(new Context(options), path, options) : [];
  return rewrite([path, copies].flat(), { name: "erase", takesSetAside: true, prepare }, options);
}

class Selector {
  readonly hasOffsets: boolean;
  /** Then every record of a key goes, and none is left to come back. */
  readonly takesWholeKeys: boolean;
  private readonly ranges: readonly OffsetRange[];
  private readonly filter: RecordFilter;

  constructor({ offsets, keys, headers }: EraseOptions) {
    this.hasOffsets = offsets !== undefined;
    this.takesWholeKeys = !offsets && !headers;
    if (![offsets, keys, headers].some((list) => list?.length)) {
      const remedy = "give `offsets`, `keys` or `headers`";
      throw usageError({ code: "nothing-selected", problem: "nothing says which records to erase", remedy });
    }
    this.ranges = (offsets ?? []).map((one) => (typeof one === "number" ? { firstOffset: one, lastOffset: one } : one));
    this.filter = new RecordFilter({ keys, headers });
  }

  overlaps(first: number, last: number): boolean {
    return !this.hasOffsets || this.ranges.some((range) => range.firstOffset <= last && range.lastOffset >= first);
  }

  takes(record: RecordCursor): boolean {
    return this.overlaps(record.offset, record.offset) && this.filter.admitsRecord(record);
  }
}

async function planErasure(job: Job, log: Log, selector: Selector, options: EraseOptions): Promise<Plan<EraseDetails>> {
  const settings = job.node.settingsOf(log);
  requireUntiered(log, job.node);
  if (selector.hasOffsets) requireSameTopic(job, log);
  const end = await log.knownEnd();
  const producers = await loadProducerState(log, end);
  const mayRevive = !selector.takesWholeKeys && (!settings.isPolicyKnown || settings.likelyPolicy?.compact);
  const offsets: { firstOffset: number; lastOffset: number }[] = [];
  const choice: RecordChoice = {
    // A wrapper of an old format does not say where it starts.
    admitsBatch: (batch) => selector.overlaps(batch.recordCount === undefined ? 0 : batch.baseOffset, batch.lastOffset),
    takes(record) {
      if (!selector.takes(record)) return false;
      const run = offsets.at(-1);
      if (run?.lastOffset === record.offset - 1) run.lastOffset++;
      else if (offsets.length < MAX_LISTED) offsets.push({ firstOffset: record.offset, lastOffset: record.offset });
      return true;
    },
  };
  const searched: Segment[] = [];
  for (const segment of log.segments) if (await mayHoldMatch(log, segment, selector)) searched.push(segment);
  const isNeeded = neededHeaders(log, producers, end);
  // A gap at a segment's end would look like a lost file.
  const segmentEnds = new Set(settings.likelyPolicy?.compact ? [] : log.segments.map((one) => one.baseOffset));
  const needsHeader: HeaderRule = (batch) => isNeeded(batch) || segmentEnds.has(batch.lastOffset + 1);
  const removals: Removal[] = [];
  log.startPhase("searching", searched);
  for (const segment of searched) {
    const removal = await planRemoval(log, segment, choice, needsHeader);
    if (removal.records > 0) removals.push(removal);
  }
  const reviving = mayRevive ? removals.map(({ step }) => step.segment) : [];
  const revived = await findRevived(log, reviving, (record) => selector.takes(record), MAX_LISTED);

  const last = removals.at(-1);
  const rolls = last?.lowersEnd === true && last.step.segment === log.segments.at(-1);
  const sum = (measure: (removal: Removal) => number) => removals.reduce((total, one) => total + measure(one), 0);
  const leftovers = removeDeletedFiles(log);
  return {
    steps: [
      ...leftovers,
      ...(rolls ? planRoll(log, { ...last, segment: last.step.segment }, producers) : []),
      // Oldest first, so that no tombstone goes before the value that it hides.
      ...removals.map(({ step }) => step),
    ],
    logEndOffset: end,
    indexIntervalBytes: settings.get("index.interval.bytes"),
    estimatedAfter: {
      segments: log.segments.length + Number(rolls),
      bytes: log.bytes() - sum(({ step }) => log.sizeOf(step.segment) - step.estimatedBytes),
    },
    details: {
      records: sum(({ records }) => records),
      offsets,
      revivedRecords: revived.count,
      revivedOffsets: revived.offsets,
      leftoversRemoved: leftovers.length,
    },
    settings: settings.used(),
    notes: explainWhatStays(
      removals.length > 0,
      sum(({ emptiedBatches }) => emptiedBatches),
      selector,
    ),
    warnings: [
      ...warnOfRevival(revived, settings),
      ...revived.problems.list.slice(0, 1).map(warnOfUnseenRevival),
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

function explainWhatStays(hasMatches: boolean, emptiedBatches: number, { hasOffsets }: Selector): string[] {
  if (!hasMatches) return [`No record matches.${hasOffsets ? " Transaction markers are never erased." : ""}`];
  if (emptiedBatches === 0) return [];
  const headers = plural(emptiedBatches, "batch header");
  return [
    `${headers} will stay with no records, to keep a producer's state or mark the end of the log or of a segment.`,
  ];
}

function warnOfRevival(revived: Revived, { isPolicyKnown }: TopicSettings): string[] {
  if (revived.count === 0) return [];
  return [
    `${isPolicyKnown ? "The topic is compacted, so" : "If the topic is compacted,"} this brings back an older value of ` +
      `${plural(revived.count, "key")}, first the one at offset ${revived.offsets[0]}. With \`keys\`, all of a key's records go.`,
  ];
}

const warnOfUnseenRevival = ({ file, position, problem }: ErrorFields): string =>
  `It is in doubt which older values come back. At byte ${position} of ${basename(file ?? "")}: ${problem}.`;

function warnOfCopies({ backup, output }: EraseOptions): string {
  const own =
    backup !== undefined ? ", the one made with `backup` too," : output !== undefined ? ", and the source," : "";
  return `Other replicas and backups${own} still hold the data, and a change of leader serves it again. Erase it on every replica.`;
}

/** Such as `00000000000000000000.log.bak`, which a broker passes over. */
function warnOfStrayLogs({ fileNames }: Log): string[] {
  return fileNames
    .filter((name) => parseOffsetFileName(name)?.part.match(/^log./))
    .map((name) => `${name} looks like a copy of a segment. It is left as it is, and may hold the same records.`);
}

/** A move between disks that finishes later brings the records back. */
function warnOfOtherDisks({ node }: Job, log: Log): string[] {
  if (node.isComplete || !log.logDirectory) return [];
  return [
    "If the broker has other log directories, one may hold a -future copy of this partition: give `brokerConfig` to cover them all.",
  ];
}
