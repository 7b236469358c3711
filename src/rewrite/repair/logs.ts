/** Decides what becomes of each `.log`, and gives the partition as it will then read. */

import { basename, join } from "node:path";
import { MAX_INT32 } from "../../base/bytes.js";
import { refusal } from "../../base/errors.js";
import { encodeBatch } from "../../codec/batch/encoder.js";
import { NONE } from "../../codec/batch/layout.js";
import type { LeaderEpochEntry } from "../../codec/files/checkpoints.js";
import { LEADER_EPOCH_FILE, offsetFileName } from "../../codec/files/names.js";
import type { FaultKind } from "../../inspect/verify/catalogue.js";
import { type Finding, kindOf } from "../../inspect/verify/findings.js";
import { readSideFile, SIDE_FILES } from "../../inspect/verify/side-files.js";
import type { Context } from "../../io/context.js";
import { isFilled, type KeptRange, keptBytes } from "../../log/kept-ranges.js";
import type { Log } from "../../log/log.js";
import type { Segment } from "../../log/segment.js";
import type { Reached } from "../../log/tail.js";
import type { RepairRemarks } from "./details.js";
import { isHarmful } from "./examination.js";
import type { Fill } from "./from-revival.js";
import { baseOffsetOf, isShownOnlyByIndex } from "./indexes.js";
import { indexedEndOffset, reachedOffset } from "./log-end.js";
import { type Salvage, salvageSegment } from "./salvage.js";

/** Which of two overlapping segments keeps the offsets that both have. */
export type OverlapChoice = "earlier" | "later";

export interface LogChoices {
  readonly salvage?: boolean;
  readonly overlap?: OverlapChoice;
  /** Undefined where the topic's policy is not known. */
  readonly isCompacted?: boolean;
}

export interface SegmentFix {
  /** With `kept`, unless its change is `none`. */
  readonly segment: Segment;
  readonly change: "none" | "cut" | "replace" | "delete";
  /** Set if the segment before keeps the offsets below this one, and the two are to become one. */
  readonly yieldsBelow?: number;
}

export interface LogFixes {
  readonly segmentFixes: readonly SegmentFix[];
  /** Where an empty segment has to hold the log's end. */
  readonly rollOffset?: number;
  /** What comes from another copy, oldest first. */
  readonly fills?: readonly Fill[];
}

const HARMLESS_TAILS: readonly FaultKind[] = [
  "torn-tail",
  "torn-tail/unrecovered",
  "zero-tail",
  "zero-tail/unrecovered",
  "zero-tail/closed",
  "zero-tail/recovered",
];

export const isHarmlessTail = (finding: Finding): boolean => HARMLESS_TAILS.includes(kindOf(finding));

const isPrefix = (kept: readonly KeptRange[]): boolean =>
  kept.every(({ from, framing, path }) => from === 0 && !framing && !path) && kept.length < 2;

export class LogFixer {
  private readonly findingsByLog = new Map<string, Finding[]>();
  private readonly areEpochsInDoubt: boolean;
  private listedEpochs: readonly LeaderEpochEntry[] | undefined;
  readonly reached: Reached;

  constructor(
    private readonly context: Context,
    private readonly log: Log,
    findings: readonly Finding[],
    private readonly choices: LogChoices,
    private readonly remarks: RepairRemarks,
  ) {
    for (const finding of findings) {
      const inFile = this.findingsByLog.get(finding.file) ?? [];
      inFile.push(finding);
      this.findingsByLog.set(finding.file, inFile);
    }
    this.areEpochsInDoubt = findings.some(({ code }) => code === "epochs-garbled" || code === "epochs-missing");
    this.reached = reachedOffset(log);
  }

  async decide(): Promise<LogFixes> {
    const { log, choices } = this;
    if (choices.salvage) log.startPhase("salvaging");
    const segmentFixes: SegmentFix[] = [];
    let rollOffset: number | undefined;
    let floor = 0;
    for (const segment of log.segments) {
      const findings = this.findingsByLog.get(segment.path) ?? [];
      const yieldsBelow = choices.overlap === "earlier" && floor > segment.baseOffset ? floor : undefined;
      if (!choices.salvage || (yieldsBelow === undefined && !this.needsSalvage(segment, findings))) {
        segmentFixes.push(await this.fixWithoutLoss(segment, findings));
        continue;
      }
      const salvage = await this.salvage(segment, findings, yieldsBelow);
      for (const fix of salvage.fixes) this.remarks.fixes.push(fix);
      this.remarks.losses = this.remarks.losses.concat(salvage.losses);
      for (const { file, position = 0, offset: firstOffset = 0, lastOffset = null, problem } of findings.filter(
        isShownOnlyByIndex,
      ))
        this.remarks.losses.push({
          file,
          position,
          sizeBytes: 0,
          firstOffset,
          lastOffset,
          problem,
          mayHoldMarker: true,
        });
      const isEmptied = yieldsBelow !== undefined && salvage.kept.length === 0;

      floor = Math.max(floor, salvage.endOffset);
      if (segment.nextBaseOffset === undefined)
        rollOffset = this.holdEnd(segment, salvage, isEmptied ? floor : undefined);
      const header = this.closeGap(segment, salvage, segment.nextBaseOffset ?? rollOffset);
      const fix = this.fixBy(segment, findings, [...salvage.kept, ...header]);
      segmentFixes.push(isEmptied ? { ...fix, change: "delete" } : { ...fix, yieldsBelow });
    }
    return { segmentFixes, rollOffset };
  }

  /** The active segment has no successor to show that its last offsets are wrong or gone. */
  needsSalvage(segment: Segment, findings: readonly Finding[]): boolean {
    return this.areEpochsInDoubt || segment.nextBaseOffset === undefined || findings.length > 0;
  }

  salvage(
    segment: Segment,
    findings: readonly Finding[],
    yieldsBelow = 0,
    isDeep = findings.some(isHarmful),
  ): Promise<Salvage> {
    const { context, log } = this;
    const epochsFile = join(log.directory, LEADER_EPOCH_FILE);
    this.listedEpochs ??= readSideFile(context.disk, epochsFile, SIDE_FILES["leader-epochs"], []) ?? [];
    const limit = this.choices.overlap === "later" ? segment.nextBaseOffset : undefined;
    return salvageSegment(log, {
      segment,
      reached: this.reached,
      dataEnd: findings.find(isHarmlessTail)?.position ?? segment.info.size,
      share: { from: yieldsBelow, to: limit ?? Number.POSITIVE_INFINITY },
      // Verify has decoded the rest, but not the batches that damage hid from it.
      isDeep,
      listedEpochs: this.listedEpochs,
    });
  }

  /** An overflow is split only in a sound log: at a damaged offset, that would make the log jump there for good. */
  private async fixWithoutLoss(segment: Segment, findings: readonly Finding[]): Promise<SegmentFix> {
    if (findings.some(({ code }) => code === "offset-overflow" || code === "segment-overlap")) {
      const { kept, fixes, losses } = await this.salvage(segment, findings);
      if (losses.length === 0 && isPrefix(kept)) {
        this.remarks.fixes.push(...fixes);
        return this.fixBy(segment, findings, kept);
      }
    }
    const tail = findings.filter(isHarmlessTail);
    const size = tail[0]?.position ?? segment.info.size;
    return this.fixBy(segment, tail, size === 0 ? [] : [{ from: 0, to: size }]);
  }

  fixBy(whole: Segment, findings: readonly Finding[], kept: readonly KeptRange[]): SegmentFix {
    const { remarks } = this;
    const { path: file, info } = whole;
    const segment = { ...whole, kept };
    const tail = findings.find(isHarmlessTail);
    const size = keptBytes(kept);
    if (tail?.position !== undefined) {
      const what = tail.code === "zero-tail" ? "zeros" : "bytes of an unfinished write";
      remarks.fixes.push({
        file,
        position: tail.position,
        action: `remove the last ${info.size - tail.position} ${what}`,
      });
    }
    if (isPrefix(kept) && findings.some(({ code }) => code === "offset-overflow")) {
      remarks.fixes.push({ file, action: "split it where its offsets become too large for an index" });
      return { segment, change: "replace" };
    }
    if (isPrefix(kept) && size === info.size) return { segment: whole, change: "none" };
    return { segment, change: isPrefix(kept) && size === tail?.position ? "cut" : "replace" };
  }

  /** A gap at a segment's end would look like a lost file, so a header with no records takes its last offset. */
  private closeGap(segment: Segment, { kept, endOffset, leaderEpoch }: Salvage, nextOffset = 0): KeptRange[] {
    const { remarks, choices } = this;
    const offset = nextOffset - 1;
    if (
      choices.isCompacted ||
      leaderEpoch === undefined ||
      offset < endOffset ||
      offset - segment.baseOffset > MAX_INT32
    )
      return [];
    const position = kept.at(-1)?.to ?? 0;
    const last = remarks.losses.at(-1);
    const isListed = last?.file === segment.path && last.position === position;
    if (choices.isCompacted === undefined && !(isListed && last.sizeBytes > 0)) return [];
    if (!isListed) {
      const offsets = { firstOffset: endOffset, lastOffset: offset };
      remarks.losses.push({
        file: segment.path,
        position,
        sizeBytes: 0,
        ...offsets,
        problem: "no segment holds them",
        mayHoldMarker: true,
      });
    }
    const listed = this.log.leaderEpochs()?.findLast(({ startOffset }) => startOffset <= offset)?.epoch;
    const bytes = encodeBatch({
      baseOffset: offset,
      lastOffset: offset,
      records: [],
      leaderEpoch: Math.max(listed ?? NONE, leaderEpoch),
    });
    return [{ from: 0, to: bytes.length, bytes }];
  }

  /** `inherited` is the end of the segment before, if that is all that will be left of this one. */
  private holdEnd(segment: Segment, salvage: Salvage, inherited: number | undefined): number | undefined {
    const { remarks, reached } = this;
    const keptEnd = salvage.kept.at(-1)?.to ?? 0;
    const last = remarks.losses.at(-1);
    const hasLostTail = last?.file === segment.path && last.position === keptEnd;
    const shown = hasLostTail && !reached.isEnd ? indexedEndOffset(this.context, segment) : 0;
    const claimed = reached.isEnd && inherited === undefined ? 0 : salvage.reachedOffset;
    const endOffset = Math.max(reached.offset, claimed, shown, inherited ?? 0);
    if (hasLostTail && last.lastOffset === null) {
      const newEnd = Math.max(endOffset, salvage.endOffset);
      remarks.warnings.push(
        `It is not known how far the log reached. Any lost offset from ${newEnd} on will be reused.`,
      );
    }
    if (endOffset <= salvage.endOffset && inherited === undefined) return undefined;
    if (!hasLostTail && endOffset > (inherited ?? salvage.endOffset)) {
      remarks.losses.push({
        file: segment.path,
        position: keptEnd,
        sizeBytes: 0,
        firstOffset: inherited ?? salvage.endOffset,
        lastOffset: endOffset - 1,
        problem: "the log ends below an offset that it had reached",
        mayHoldMarker: true,
      });
    }
    const file = join(this.log.directory, offsetFileName(endOffset, "log"));
    remarks.fixes.push({ file, action: "start an empty segment, so that no offset is reused" });
    return endOffset;
  }
}

/** Segments that are written anew have no indexes yet, and nor do those whose `.txnindex` is among `unreadable`. */
export function viewOf(log: Log, { segmentFixes, rollOffset }: LogFixes, unreadable: readonly Finding[]): Log {
  const withoutTxnIndex = new Set(unreadable.map(({ file }) => baseOffsetOf(file)));
  const segments = segmentFixes.flatMap(({ segment, change, yieldsBelow = segment.baseOffset }): Segment[] => {
    if (change === "delete") return [];
    const { txnindex, ...others } = segment.indexes;
    const indexes = withoutTxnIndex.has(segment.baseOffset) ? others : segment.indexes;
    const info = isFilled(segment) ? { ...segment.info, size: sizeAfter(segment) } : segment.info;
    return [{ ...segment, info, baseOffset: yieldsBelow, indexes: change === "replace" ? {} : indexes }];
  });
  const active = log.segments.at(-1);
  if (active && rollOffset !== undefined)
    segments.push({ ...active, baseOffset: rollOffset, info: { ...active.info, size: 0 }, kept: [], indexes: {} });
  return log.with({
    segments: segments.map((segment, slot) => ({ ...segment, nextBaseOffset: segments[slot + 1]?.baseOffset })),
  });
}

export const sizeAfter = ({ kept, info }: Segment): number => (kept ? keptBytes(kept) : info.size);

/** A segment that has yielded offsets cannot keep its name, so it joins the one that took them. */
export function groupsToJoin(segmentFixes: readonly SegmentFix[]): Segment[][] {
  const groups: Segment[][] = [];
  for (const { segment, change, yieldsBelow } of segmentFixes) {
    if (change !== "delete" && yieldsBelow === undefined) groups.push([segment]);
    else if (change !== "delete") groups[groups.length - 1].push(segment);
  }
  return groups.filter((group) => group.length > 1);
}

export function requireJoinable(group: readonly Segment[], logEndOffset: number, keepsTransactions: boolean): void {
  const [first] = group;
  const endOffset = group[group.length - 1].nextBaseOffset ?? logEndOffset;
  const bytes = group.reduce((sum, segment) => sum + sizeAfter(segment), 0);
  const fits = bytes <= MAX_INT32 && endOffset - 1 - first.baseOffset <= MAX_INT32;
  if (fits && (keepsTransactions || group.every(({ indexes }) => indexes.txnindex === undefined))) return;
  const obstacle = fits ? "on Kafka 2.1 or 2.2 an interruption could expose aborted records" : "they do not fit in one";
  throw refusal({
    code: "unsafe-merge",
    file: first.path,
    problem: `it would have to be joined with ${basename(group[1].path)}, and ${obstacle}`,
    remedy: 'give `overlap: "later"`, or restore the partition from a healthy replica',
  });
}
