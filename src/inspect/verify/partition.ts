/** Every check of one partition, in a single pass over its logs. */

import { basename } from "node:path";
import type { Node } from "../../cluster/node.js";
import { mayBeCompacted } from "../../cluster/settings/settings.js";
import { METADATA_TOPIC, offsetFileName, parseOffsetFileName } from "../../codec/files/names.js";
import type { SchemaSet } from "../../codec/payload/catalog.js";
import type { Context } from "../../io/context.js";
import type { Log } from "../../log/log.js";
import type { Segment } from "../../log/segment.js";
import { checkFileNames, checkLeftovers, checkRights } from "./directory-entries.js";
import { checkEpochs, type SegmentEpochs } from "./epochs.js";
import { describeFault, type Fault, type Finding } from "./findings.js";
import { checkCheckpoints, checkpointOf } from "./log-directory.js";
import { checkAgainstMetadata, checkMetadataFiles } from "./metadata.js";
import { ProducerCheck, readSnapshots, readTxnIndex } from "./producers.js";
import { adviseRefetch } from "./refetch.js";
import { checkSegment, checkSegments, type SegmentJob, type SegmentReport } from "./segment.js";

export interface CheckOptions {
  /** Also decode every record. */
  readonly deep?: boolean;
  /** Check only the offset, time and transaction indexes. */
  readonly indexesOnly?: boolean;
  /** @internal What `loadSchemas` gave. It needs `deep`. */
  readonly schemaSet?: SchemaSet;
}

export interface PartitionCheck {
  /** Every file with a fault is here, with each kind of fault that it has. */
  readonly findings: readonly Finding[];
  readonly segmentCount: number;
  readonly batchCount: number;
  readonly sizeBytes: number;
  /** Absent where damage at the end of the log hides it. */
  readonly logEndOffset?: number;
}

export async function verifyPartition(
  context: Context,
  log: Log,
  node: Node,
  options: CheckOptions = {},
  check = checkSegments,
): Promise<PartitionCheck> {
  const { directory, segments } = log;
  log.startPhase("verifying");
  const logs = await checkLogs(context, log, node, options, check);
  const { batchCount, logEndOffset } = logs;
  const sideFaults = options.indexesOnly
    ? []
    : [
        ...checkEpochs(context.disk, directory, logs.epochs),
        ...(await checkEntries(context, log, node)),
        ...(logEndOffset === undefined ? [] : checkAgainstLogEnd(log, logEndOffset)),
      ];
  const findings = [...logs.faults, ...sideFaults].map((fault) =>
    adviseRefetch(describeFault(fault, directory, directory), log, node),
  );
  return { findings, segmentCount: segments.length, batchCount, sizeBytes: logs.sizeBytes, logEndOffset };
}

/** Checks the side files, and of the segments only these. */
export async function verifyInPart(log: Log, node: Node, segments: ReadonlySet<Segment>): Promise<PartitionCheck> {
  const { context, directory } = log;
  const { offset, doubt, isMisplaced } = await log.end();
  const sideFaults = [
    ...checkEpochs(context.disk, directory, []),
    ...(await checkEntries(context, log, node)),
    ...(doubt ? [] : checkAgainstLogEnd(log, offset)),
  ];
  const faults: Fault[] = [];
  for (const segment of log.segments) readTxnIndex(context, segment, faults);
  for (const job of segments.size > 0 ? planSegments(log, node, { deep: true }) : [])
    if (segments.has(job.segment)) faults.push(...faultsOfSegment(await checkSegment(context, job), {}));
  if (doubt && isMisplaced && !faults.some(({ kind }) => kind === "offsets-out-of-order" || kind === "segment-overlap"))
    faults.push({
      kind: "offsets-out-of-order",
      file: doubt.file ?? "",
      position: doubt.position,
      problem: doubt.problem,
    });
  const current = withoutChanged(log, faults, faults.length > 0) ?? faults;
  const findings = [...sideFaults, ...current].map((fault) => describeFault(fault, directory, directory));
  return { findings, segmentCount: 0, batchCount: 0, sizeBytes: 0 };
}

function checkAgainstLogEnd(log: Log, logEndOffset: number): Fault[] {
  const problem = `the log's next offset is ${logEndOffset}`;
  return [
    ...checkCheckpoints(log, logEndOffset),
    ...log.snapshots
      .filter(({ offset }) => offset > logEndOffset)
      .map(({ offset, path }): Fault => ({ kind: "snapshot-past-end", file: path, offset, problem })),
  ];
}

/** The checks that do not read a log. */
export async function checkEntries(context: Context, log: Log, node: Node): Promise<Fault[]> {
  const { disk } = context;
  const owner = log.logDirectory && disk.stat(log.logDirectory.path);
  return [
    ...checkAgainstMetadata(disk, log, node),
    ...(log.name?.topic === METADATA_TOPIC ? await checkMetadataFiles(log) : []),
    ...checkFileNames(log),
    ...checkLeftovers(disk, log),
    ...checkRights(disk, owner, log.directory, [".", ...log.fileNames]),
  ];
}

export function planSegments(log: Log, node: Node, options: CheckOptions): SegmentJob[] {
  const { name, logDirectory } = log;
  const wasShutDownCleanly = logDirectory?.wasShutDownCleanly;
  const recoveryPoint = checkpointOf(log, "recoveryPoint") ?? 0;
  const isMetadata = name?.topic === METADATA_TOPIC;

  const isCompacted = isMetadata ? false : mayBeCompacted(node.settingsOf(log));
  const { schemaSet } = options;
  const payloads = schemaSet && {
    schemaSet,
    topic: name?.topic ?? null,
    logStartOffset: checkpointOf(log, "logStart") ?? 0,
  };
  return log.segments.map((segment) => {
    let start: SegmentJob["start"] = "unknown";
    if (isMetadata) {
      start = "recovers";
    } else if (logDirectory && (name?.state === "live" || name?.state === "future")) {
      const isFlushed = segment.nextBaseOffset !== undefined && segment.nextBaseOffset <= recoveryPoint;
      start = wasShutDownCleanly || isFlushed ? "trusts" : "recovers";
    }
    return { segment, start, recoveryPoint, isCompacted, isDeep: options.deep && !options.indexesOnly, payloads };
  });
}

/** Under `indexesOnly`, damage to the log shrinks to a note, unless it kept kseg from reading on. */
export function faultsOfSegment({ logFaults, indexFaults, isIntact }: SegmentReport, options: CheckOptions): Fault[] {
  if (!options.indexesOnly) return [...logFaults, ...indexFaults];
  const failures = logFaults.filter(({ kind }) => kind === "unreadable" || kind === "not-checked");
  const damage = isIntact || failures.length > 0 ? undefined : logFaults.find(({ kind }) => kind !== "offset-gap");
  return [...failures, ...(damage ? [{ ...damage, kind: "log-damaged", count: 1 } as const] : []), ...indexFaults];
}

async function checkLogs(context: Context, log: Log, node: Node, options: CheckOptions, check: typeof checkSegments) {
  const faults: Fault[] = [];
  const snapshot = options.indexesOnly ? undefined : readSnapshots(context, log, faults);
  const jobs = planSegments(log, node, options).map((job) => ({ ...job, snapshotOffset: snapshot?.offset }));
  const logStartOffset = checkpointOf(log, "logStart") ?? 0;
  const producers = new ProducerCheck(log, jobs, snapshot, logStartOffset);
  const epochs: SegmentEpochs[] = [];
  let batchCount = 0;
  let sizeBytes = 0;
  let endsInLeap = false;
  let isIntact = true;
  let logEndOffset: number | undefined = logStartOffset;
  await check(context, jobs, (report, job) => {
    faults.push(...faultsOfSegment(report, options));
    const faultCount = faults.length;
    const indexed = readTxnIndex(context, job.segment, faults);
    isIntact &&= report.isIntact && faults.length === faultCount;
    if (isIntact) producers.add(report.producerDigest, indexed);
    if (report.isIntact) epochs.push({ job, runs: report.epochRuns });
    batchCount += report.batchCount;
    sizeBytes += report.sizeBytes;
    endsInLeap = report.endsInLeap;
    logEndOffset = report.endOffset;
  });
  const end = endsInLeap && logEndOffset !== undefined ? await log.end() : undefined;
  if (end?.doubt) {
    const { file = "", position, problem } = end.doubt;
    faults.push({ kind: options.indexesOnly ? "log-damaged" : "offsets-out-of-order", file, position, problem });
    logEndOffset = undefined;
  }
  const mismatches =
    isIntact && logEndOffset !== undefined
      ? producers
          .checkTxnIndexes(logEndOffset)
          .concat(options.indexesOnly ? [] : producers.checkSnapshot(log, logEndOffset))
      : [];
  const current = withoutChanged(log, faults, !isIntact || mismatches.length > 0) ?? faults.concat(mismatches);
  return { faults: current, epochs, batchCount, sizeBytes, logEndOffset };
}

/** The faults that still stand if a running broker has changed the segments meanwhile. Undefined if it has not. */
function withoutChanged(log: Log, faults: Fault[], isSuspect: boolean): Fault[] | undefined {
  const current = withoutReplaced(log, faults);
  if (current.length === faults.length && !(isSuspect && haveSegmentsChanged(log.context, log))) return undefined;
  return [
    ...current,
    { kind: "changed-while-read", file: log.directory, problem: "a segment was deleted or replaced" },
  ];
}

/**
 * Leaves out the faults of each closed segment whose files, or whose successor, are no longer as listed. The cleaner may have
 * put a merged log in its place, which would seem to overlap the segments that it replaced.
 */
function withoutReplaced({ context, directory, segments, fileNames }: Log, faults: Fault[]): Fault[] {
  if (faults.length === 0) return faults;
  const [listed, present] = [fileNames, context.disk.list(directory)].map(
    (names) => new Set(names.filter((name) => !/\.(deleted|snapshot)$/.test(name))),
  );
  const changed = [...listed, ...present].filter((name) => listed.has(name) !== present.has(name));
  const offsetOf = (file: string) => parseOffsetFileName(basename(file))?.offset;
  const [changedOffsets, presentOffsets] = [changed, [...present]].map((names) => new Set(names.map(offsetOf)));
  const isReplaced = ({ baseOffset, nextBaseOffset: next }: Segment) =>
    next !== undefined && (changedOffsets.has(baseOffset) || (changedOffsets.has(next) && !presentOffsets.has(next)));
  const replaced = new Set(segments.filter(isReplaced).map(({ baseOffset }) => baseOffset));
  return faults.filter(({ file }) => !replaced.has(offsetOf(file) ?? -1));
}

/** Appending and rolling do not count: they leave what was read as it is. */
function haveSegmentsChanged({ disk }: Context, { directory, segments, fileNames }: Log): boolean {
  const activeName = offsetFileName(segments.at(-1)?.baseOffset ?? 0, "");
  const ofClosedSegments = (names: readonly string[]) =>
    names
      .filter((name) => name < activeName)
      .sort()
      .join("/");
  const isReplaced = ({ path, info, nextBaseOffset }: Segment) => {
    const size = disk.stat(path)?.size;
    return size === undefined || (nextBaseOffset !== undefined && size !== info.size);
  };
  return segments.some(isReplaced) || ofClosedSegments(disk.list(directory)) !== ofClosedSegments(fileNames);
}
