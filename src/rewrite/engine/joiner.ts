/**
 * Writes neighbours that are to be replaced and then merged as one segment straight away, so that no byte is written twice.
 *
 * The result takes their place by the broker's swap, and two rules make that as safe as a merge that changes no record:
 *
 * - The last member gives it a batch. A broker that finishes the swap removes only the old segments below its end, and one
 *   that stayed could hold a value whose tombstone is gone.
 * - No member has a transaction index. An old broker that finds half a swap drops the first member's, while the aborted records
 *   are still in its log.
 */
import type { BatchView } from "../../codec/batch/view.js";
import type { Segment } from "../../log/segment.js";
import {
  joinIfFits,
  type MergeCandidate,
  type MergeLimits,
  type SegmentSpan,
  withinFreeSpace,
} from "../../rules/merging.js";
import { editSegment } from "./edit-task.js";
import type { PartitionFiles } from "./partition-files.js";
import type { Joining, Step, StepOf } from "./plan.js";
import { type SegmentLayout, SegmentWriter, stagedName } from "./segment-writer.js";
import { hasTxnIndex } from "./swap.js";

type Member = Joining["members"][number];

/** Thrown to end the edit of a member that does not fit. */
const OVERFLOW = Symbol("overflow");

export class Joiner {
  /** See `MergeSituation`. */
  readonly joined = new Map<Segment, SegmentSpan | undefined>();
  private readonly replacements = new Map<Segment, StepOf<"replace">>();
  private readonly slots: ReadonlyMap<Segment, number>;
  /** The members before it have been tried, and are not tried again. */
  private untriedSlot = 0;

  constructor(
    private readonly files: PartitionFiles,
    private readonly joining: Joining,
    steps: readonly Step[],
    private readonly layout: SegmentLayout,
    private readonly keepsApart?: (baseOffset: number) => boolean,
  ) {
    for (const step of steps) if (step.kind === "replace") this.replacements.set(step.segment, step);
    this.slots = new Map(joining.members.map(({ segment }, slot) => [segment, slot]));
  }

  /** Whether the next segment is likely to fit after this one. */
  mayStartAt(segment: Segment): boolean {
    const slot = this.slots.get(segment) ?? -1;
    if (slot < this.untriedSlot || hasTxnIndex(this.files, segment.baseOffset)) return false;
    return this.mayStart(slot, this.joining.limits);
  }

  /**
   * Stages the successor of `first` and of as many after it as fit, and returns those. With none, nothing is staged, and
   * `first` is to be replaced by itself. `confirmEnd` is told where the result ends after each of them.
   */
  async stage(first: Segment, confirmEnd: (member: Segment, endOffset: number) => void): Promise<Segment[]> {
    const { files } = this;
    const { members } = this.joining;
    const start = this.slots.get(first) ?? 0;
    const limits = withinFreeSpace(this.joining.limits, files.disk.freeBytes(files.directory));
    if (!this.mayStart(start, limits)) return [];

    const writer = new SegmentWriter(files, first.baseOffset, files.segment(first).info, this.layout);
    try {
      let result: MergeCandidate | undefined;
      let good = { endSlot: start, rewind: writer.mark(), mtimeMicros: 0 };
      let slot = start;
      for (; !result || this.mayFollow(result, slot, limits); slot++) {
        const segment = files.segment(members[slot].segment);
        const written = await this.write(writer, members[slot], segment, limits);
        const grown = written && result ? joinIfFits(result, written, limits) : written;
        if (!written || !grown) break;
        confirmEnd(segment, writer.endOffset);
        result = grown;
        if (written.logBytes > 0)
          good = { endSlot: slot + 1, rewind: writer.mark(), mtimeMicros: segment.info.mtimeMicros };
      }
      this.untriedSlot = slot;
      const taken = members.slice(start, good.endSlot).map(({ segment }) => segment);
      if (taken.length === 0) {
        writer.close();
        files.remove(stagedName(first.baseOffset, "log"));
        return taken;
      }
      good.rewind();
      // Like the broker, it gives the result the name of the first member and the mtime of the last.
      writer.finish([], good.mtimeMicros);
      for (const segment of taken) this.joined.set(segment, segment === first ? result : undefined);
      return taken;
    } finally {
      writer.close();
    }
  }

  private mayStart(slot: number, limits: MergeLimits): boolean {
    const first = this.estimateOf(this.joining.members[slot]);
    return first.logBytes <= limits.logBytes && this.mayFollow(first, slot + 1, limits);
  }

  private mayFollow(result: MergeCandidate, slot: number, limits: MergeLimits): boolean {
    const member = this.joining.members[slot];
    if (!member) return false;
    const { baseOffset } = member.segment;
    if (hasTxnIndex(this.files, baseOffset) || this.keepsApart?.(baseOffset)) return false;
    // With a backup no space is freed, so a copy could take what later replacements need.
    if (this.files.keeper && !this.replacements.has(member.segment)) return false;
    return joinIfFits(result, this.estimateOf(member), limits) !== undefined;
  }

  private estimateOf(member: Member): MergeCandidate {
    return { ...member, logBytes: member.estimatedBytes, indexBytes: 0, timeIndexBytes: 0, mustStayAlone: false };
  }

  /** Returns what the member has added, or undefined if it stopped because the result grew too large. */
  private async write(
    writer: SegmentWriter,
    member: Member,
    segment: Segment,
    limits: MergeLimits,
  ): Promise<MergeCandidate | undefined> {
    const before = writer.sizes;
    const append = (batch: BatchView) => {
      if (writer.size + batch.size > limits.logBytes || !writer.hasRoomFor(batch)) throw OVERFLOW;
      writer.append(batch);
    };
    try {
      const edit = this.replacements.get(member.segment)?.edit ?? { kind: "copy" };
      await editSegment(this.files.context, segment, edit, append);
    } catch (error) {
      if (error === OVERFLOW) return undefined;
      throw error;
    }
    const { logBytes, indexBytes, timeIndexBytes } = writer.sizes;
    return {
      ...this.estimateOf(member),
      logBytes: logBytes - before.logBytes,
      indexBytes: indexBytes - before.indexBytes,
      timeIndexBytes: timeIndexBytes - before.timeIndexBytes,
    };
  }
}
