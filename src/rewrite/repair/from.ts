/** The repair that loses nothing and needs no broker: keep what salvage keeps, and take the rest from another copy. */

import { join } from "node:path";
import { KsegError, refusal } from "../../base/errors.js";
import type { Node } from "../../cluster/node.js";
import { mayBeCompacted } from "../../cluster/settings/settings.js";
import { offsetFileName } from "../../codec/files/names.js";
import type { Finding } from "../../inspect/verify/findings.js";
import { kindOf } from "../../inspect/verify/findings.js";
import { needsRefetch } from "../../inspect/verify/refetch.js";
import { hasErrorCode } from "../../io/disk.js";
import type { KeptRange } from "../../log/kept-ranges.js";
import { keptBytes } from "../../log/kept-ranges.js";
import type { PartitionLocation } from "../../log/location.js";
import { checkpointedOffset } from "../../log/location.js";
import { Log } from "../../log/log.js";
import type { Segment } from "../../log/segment.js";
import type { Step } from "../engine/plan.js";
import type { Fix } from "./details.js";
import { RepairRemarks } from "./details.js";
import type { IntactBatch, LostRange } from "./from-donor.js";
import { IntactBatches, missingLogs, takeGap, unfitDonor } from "./from-donor.js";
import type { Fill } from "./from-revival.js";
import { mayUndoErasure, requireNoRevival } from "./from-revival.js";
import { baseOffsetOf } from "./indexes.js";
import { indexedEndOffset } from "./log-end.js";
import type { LogFixes, SegmentFix } from "./logs.js";
import { isHarmlessTail, LogFixer, viewOf } from "./logs.js";
import type { Salvage } from "./salvage.js";
import { rangesOf } from "./salvage.js";

/** Where there are several donors, the first that can fill every gap does. */
export async function fillFromDonors(
  log: Log,
  node: Node,
  findings: readonly Finding[],
  donors: readonly PartitionLocation[],
  remarks: RepairRemarks,
): Promise<LogFixes> {
  let firstRefusal: KsegError | undefined;
  for (const donor of donors.length > 0 ? donors : [undefined]) {
    try {
      const filler = new LogFiller(log, node, findings, donor && (await Log.open(log.context, donor)));
      const filled = await filler.decide();
      remarks.fixes.push(...filler.remarks.fixes);
      remarks.notes.push(...filler.remarks.notes);
      remarks.warnings.push(...filler.remarks.warnings);
      return filled;
    } catch (error) {
      if (!(error instanceof KsegError) || error.code === "interrupted") throw error;
      firstRefusal ??= error;
    }
  }
  throw firstRefusal;
}

class LogFiller {
  readonly remarks = new RepairRemarks();
  private readonly fills: Fill[] = [];
  private readonly isCompacted: boolean | undefined;
  private readonly fixer: LogFixer;
  private readonly own: IntactBatches;
  private readonly donor: IntactBatches | undefined;

  constructor(
    private readonly log: Log,
    private readonly node: Node,
    private readonly findings: readonly Finding[],
    donor: Log | undefined,
  ) {
    this.isCompacted = mayBeCompacted(node.settingsOf(log));
    this.fixer = new LogFixer(log.context, log, findings, {}, this.remarks);
    this.own = new IntactBatches(log, (segment) => this.fixer.salvage(segment, this.findingsIn(segment)));
    if (!donor) return;
    const donorFixer = new LogFixer(log.context, donor, [], {}, new RepairRemarks());
    this.donor = new IntactBatches(donor, (segment) => donorFixer.salvage(segment, [], 0, true));
  }

  async decide(): Promise<LogFixes> {
    const { log, donor, fills, fixer } = this;
    log.startPhase("comparing with the other replica");
    const segmentFixes = await this.fillHead();
    for (const segment of log.segments) {
      const findings = this.findingsIn(segment);
      const hasLostFile = this.hasLostFile(segment, findings);
      if (!hasLostFile && fixer.needsSalvage(segment, findings)) {
        segmentFixes.push(await this.fillSegment(segment, findings));
        continue;
      }
      segmentFixes.push({ segment, change: "none" });
      const gap = { from: (await log.endOf(segment)).offset, to: segment.nextBaseOffset ?? 0, sizeBytes: 0 };
      segmentFixes.push(...this.addSegments(await this.take(gap, hasLostFile), gap.from, segment));
    }
    // A step leaves out index entries beyond its segment's end, which a new neighbour may have moved.
    const bounded = segmentFixes.map((fix, slot) => ({
      ...fix,
      segment: { ...fix.segment, nextBaseOffset: segmentFixes[slot + 1]?.segment.baseOffset },
    }));
    const filled = { segmentFixes: bounded, fills };
    const result = viewOf(log, filled, []);
    // Whatever the policy is now: the topic may have been compacted before.
    if (donor) await requireNoRevival(result, donor.log, fills);
    if (await mayUndoErasure(result, fills))
      this.remarks.warnings.push(
        "This log has gaps, as `kseg erase` leaves them. Records that were erased only on this replica come back in the " +
          "restored ranges: erase them again.",
      );
    return filled;
  }

  private findingsIn({ path }: Segment): Finding[] {
    return this.findings.filter(({ file }) => file === path);
  }

  /** Whether the segment is sound, and one is missing after it. */
  private hasLostFile({ baseOffset, nextBaseOffset = 0 }: Segment, findings: readonly Finding[]): boolean {
    const isGap = (finding: Finding) => kindOf(finding) === "offset-gap/between-segments";
    const isSound = this.findings.every((one) => baseOffsetOf(one.file) !== baseOffset || isGap(one));
    return isSound && (findings.length > 0 || this.lacksLogBetween(baseOffset, nextBaseOffset));
  }

  private lacksLogBetween(from: number, to: number): boolean {
    return this.findings.some(({ code, offset = -1 }) => code === "log-missing" && offset >= from && offset < to);
  }

  /** Retention trims the leader epochs, so they tell its work from a lost first segment. */
  private async fillHead(): Promise<SegmentFix[]> {
    const { log } = this;
    const [first] = log.segments;
    if (!first && this.findings.some(({ code }) => code === "log-missing" || code === "checkpoint-past-end")) {
      const remedy = "move it out with `kseg set-aside`, so that its broker fetches it again";
      throw refusal({ code: "damaged", file: log.directory, problem: "no segment is left to repair", remedy });
    }
    if (!first || this.node.tieringOf(log)) return [];
    const began = log.leaderEpochs()?.[0]?.startOffset ?? Math.min(first.baseOffset, ...missingLogs(log));
    const gap = { from: Math.max(began, checkpointedOffset(log, "logStart") ?? 0), to: first.baseOffset, sizeBytes: 0 };
    const batches = await this.take(gap, this.lacksLogBetween(0, gap.to));
    return this.addSegments(batches, Math.min(gap.from, batches[0]?.baseOffset ?? 0), first);
  }

  private async fillSegment(segment: Segment, findings: readonly Finding[]): Promise<SegmentFix> {
    const salvage = await this.own.of(segment);
    const { table, slots } = salvage;
    await this.restoreEpochs(segment, salvage);
    this.remarks.fixes.push(...salvage.fixes);
    const dataEnd = findings.find(isHarmlessTail)?.position ?? segment.info.size;
    const kept: KeptRange[][] = [];
    let runStart = 0;
    for (let place = 0; place <= slots.length; place++) {
      const [previous, next] = [slots[place - 1] ?? -1, slots.at(place)];
      const position = table.endPositionOf(previous);
      const sizeBytes = (next === undefined ? dataEnd : table.positions[next]) - position;
      if (sizeBytes === 0 && next !== undefined) continue;
      const from = previous < 0 ? segment.baseOffset : table.endOffsetOf(previous);
      const to = next === undefined ? segment.nextBaseOffset : table.baseOffsets[next];
      const gap = to === undefined ? this.tailGap(segment, salvage, sizeBytes) : { from, to, sizeBytes };
      const isLost = sizeBytes > 0 || to === undefined || findings.some(needsRefetch) || this.lacksLogBetween(from, to);
      const batches = await this.take(gap, isLost, { file: segment.path, position });
      const loss = gap.to <= gap.from && salvage.losses.find((one) => one.position === position);
      const isKept = (crc: number) => slots.some((slot) => table.crcs[slot] === crc);
      if (loss && !table.crcs.slice(previous + 1, next).every(isKept)) {
        const problem = `intact batches have the same offsets as other batches, from ${loss.firstOffset} on, and one of each would be lost`;
        throw refusal({ code: "damaged", file: segment.path, position, problem, remedy: "use `refetch` or `salvage`" });
      }
      if (loss) this.remarks.fixes.push({ file: segment.path, position, action: "remove a duplicate batch" });
      kept.push(rangesOf(table, slots.slice(runStart, place)), rangesOfBatches(batches));
      runStart = place;
    }
    return this.fixer.fixBy(segment, findings, kept.flat());
  }

  /** Salvage leaves a wrong leader epoch that no neighbour in its segment contradicts. The donor is a second witness. */
  private async restoreEpochs({ path: file }: Segment, { table, slots }: Salvage): Promise<void> {
    const listed = this.log.leaderEpochs() ?? [];
    for (const slot of slots) {
      const offset = table.baseOffsets[slot];
      const epoch = listed.findLast(({ startOffset }) => startOffset <= offset)?.epoch;
      if (epoch === undefined || table.magics[slot] < 2 || table.epochs[slot] === epoch) continue;
      const theirs = (await this.donor?.between(offset, offset + 1))?.at(0);
      if (theirs?.epoch !== epoch || theirs.crc !== table.crcs[slot]) continue;
      table.epochs[slot] = epoch;
      table.noteRestored(slot, "leader epoch");
      this.remarks.fixes.push({
        file,
        position: table.positions[slot],
        action: `restore the leader epoch of the batch at offset ${offset}`,
      });
    }
  }

  private tailGap(active: Segment, { endOffset: from, reachedOffset }: Salvage, sizeBytes: number): LostRange {
    const { offset, isEnd } = this.fixer.reached;
    const hasLostBytes = sizeBytes > 0 || this.lacksLogBetween(from, Number.POSITIVE_INFINITY);
    if (isEnd || !hasLostBytes) return { from, to: offset, sizeBytes };
    const to = Math.max(offset, reachedOffset, indexedEndOffset(this.log.context, active), from + 1);
    this.remarks.warnings.push(
      "It is not known how far the log reached, so it gets everything that the other replica has in the same leader epoch.",
    );
    return { from, to, sizeBytes, isOpenEnded: true };
  }

  /** A gap that is not known to be a loss may be the cleaner's work. It is filled if it can be, and is no reason to refuse. */
  private async take(gap: LostRange, isLost: boolean, place?: Pick<Fix, "file" | "position">): Promise<IntactBatch[]> {
    const { log, node, own, donor, isCompacted } = this;
    const cleanedBelow = log.logDirectory || !isCompacted ? (checkpointedOffset(log, "cleaner") ?? 0) : gap.to;
    if (gap.to <= gap.from || (!isLost && gap.to <= cleanedBelow)) return [];
    try {
      if (!donor) throw unfitDonor("no-donor", log.directory, "`from` names no other copy of this partition");
      const [ours, theirs] = [log, donor.log].map((one) => node.topicIdOf(one));
      if (ours && theirs && ours !== theirs)
        throw unfitDonor(
          "no-donor",
          donor.log.directory,
          `it belongs to another topic: its id is ${theirs}, not ${ours}`,
        );
      const batches = await takeGap(own, donor, gap, isCompacted);
      const to = Math.max(gap.to, batches.at(-1)?.endOffset ?? 0);
      if (batches.length === 0 && !isLost) return [];
      const isSameSize = gap.sizeBytes > 0 && gap.sizeBytes === keptBytes(batches.map(({ range }) => range));
      this.fills.push({ from: gap.from, to, isSameSize });
      const action = `take ${to - gap.from > 1 ? `offsets ${gap.from} to` : "offset"} ${to - 1} from ${donor.log.directory}`;
      this.remarks.fixes.push({ ...(place ?? { file: this.pathOf(gap.from) }), action });
      return batches;
    } catch (error) {
      if (isLost || !hasErrorCode(error, "no-donor", "donor-diverges", "donor-incomplete")) throw error;
      this.remarks.notes.push(
        `Offsets ${gap.from} to ${gap.to - 1} are missing, perhaps by retention or compaction. The other replica cannot supply them: ${error.problem}.`,
      );
      return [];
    }
  }

  /** They roll where the donor's do. Each has the owner, mode and mtime of `neighbour`, by which `undo` knows it for kseg's. */
  private addSegments(batches: readonly IntactBatch[], firstOffset: number, neighbour: Segment): SegmentFix[] {
    return [...new Set(batches.map(({ range }) => range.path))].map((path, slot) => {
      const group = batches.filter(({ range }) => range.path === path);
      const baseOffset = slot === 0 ? firstOffset : group[0].baseOffset;
      const info = { ...neighbour.info, size: 0 };
      const segment = { path: this.pathOf(baseOffset), baseOffset, info, indexes: {}, kept: rangesOfBatches(group) };
      return { segment, change: "replace" };
    });
  }

  private pathOf(baseOffset: number): string {
    return join(this.log.directory, offsetFileName(baseOffset, "log"));
  }
}

function rangesOfBatches(batches: readonly IntactBatch[]): KeptRange[] {
  const ranges: KeptRange[] = [];
  for (const { range } of batches) {
    const last = ranges.at(-1);
    if (last?.path === range.path && last.to === range.from && !last.framing && !range.framing)
      ranges[ranges.length - 1] = { ...last, to: range.to };
    else ranges.push(range);
  }
  return ranges;
}

/** A cleaner never maps what lies below its checkpoint, so it would let a tombstone expire over a value that came back. */
export function planCleanerReset(log: Log, [first]: readonly Fill[]): Step[] {
  const isAhead = first && (checkpointedOffset(log, "cleaner") ?? 0) > first.from;
  return isAhead ? [{ kind: "checkpoint", checkpoint: "cleaner", offset: first.from }] : [];
}
