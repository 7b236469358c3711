/** Carries out a plan's steps on one partition. Each step leaves a partition that a broker loads, also if it stops half-way. */

import { MAX_INT32, NO_BYTES } from "../../base/bytes.js";
import { invariant, refusal } from "../../base/errors.js";
import { offsetFileName, parseOffsetFileName } from "../../codec/files/names.js";
import { txnIndexBytes } from "../../codec/index/txn-index.js";
import { hasErrorCode } from "../../io/disk.js";
import { type FileAttributes, finishFile, ownershipIn, tidyUp, using } from "../../io/files.js";
import { isFilled } from "../../log/kept-ranges.js";
import { readAbortedTransactions, type Segment } from "../../log/segment.js";
import { editSegment } from "./edit-task.js";
import { buildIndexes } from "./index-task.js";
import { Joiner } from "./joiner.js";
import { groupSteps } from "./overlap.js";
import type { PartitionFiles } from "./partition-files.js";
import { PieceWriter } from "./piece-writer.js";
import type { FileSource, Plan, Step, StepOf } from "./plan.js";
import { findLostMarkers, stageWithMarkers } from "./restore-markers.js";
import { type SegmentLayout, SegmentWriter, stagedName, stageIndexes } from "./segment-writer.js";
import {
  CUT_NOTE,
  commitIndexes,
  commitReplacement,
  commitSwap,
  discardStaged,
  hasTxnIndex,
  removeSegments,
  type StagedIndexes,
  swapKeepsTransactions,
} from "./swap.js";

export interface ExecutorHooks {
  /** Called before each step. */
  readonly beforeStep: (step: Step) => void;
  readonly setCheckpoint: (step: StepOf<"checkpoint">) => Promise<void> | void;
  /** Runs `commit` so that a stop inside it makes a broker recover the last segment. */
  readonly whileUnclean?: (commit: () => Promise<void>) => Promise<void>;
  /** Whether the segment at this offset must not be merged into the one before it. */
  readonly keepsApart?: (baseOffset: number) => boolean;
  readonly maxSegmentBytes?: number;
  /** Whether other partitions are being changed meanwhile. */
  readonly isOverlapped?: boolean;
}

export class Executor {
  private readonly layout: SegmentLayout;
  private readonly joiner: Joiner | undefined;
  /** Staged and not yet committed, so that small segments share their syncs. At most one of the two has entries. */
  private readonly waiting = { logs: [] as number[], indexes: [] as StagedIndexes[] };

  constructor(
    private readonly files: PartitionFiles,
    private readonly plan: Pick<Plan<unknown>, "steps" | "logEndOffset" | "indexIntervalBytes" | "hasNoTransactions">,
    private readonly hooks: ExecutorHooks,
  ) {
    this.layout = { indexIntervalBytes: plan.indexIntervalBytes, maxLogBytes: hooks.maxSegmentBytes ?? MAX_INT32 };
    const joining = plan.steps.find((step) => step.kind === "merge")?.joining;
    this.joiner = joining && new Joiner(files, joining, plan.steps, this.layout, hooks.keepsApart);
  }

  async run(): Promise<void> {
    const { context } = this.files;
    for (const group of groupSteps(this.plan.steps, this.files, this.hooks.isOverlapped === true)) {
      for (const step of group) {
        if (step.kind === "replace" && this.joiner?.joined.has(step.segment)) continue;
        await this.discardingOnFailure(() => context.pace(0));
        this.hooks.beforeStep(step);
        await this.perform(step);
      }
      await this.commitWaiting();
    }
  }

  private async commitWaiting(): Promise<void> {
    const [logs, indexes] = [this.waiting.logs.splice(0), this.waiting.indexes.splice(0)];
    await this.whenStaged();
    if (logs.length > 0) await commitReplacement(this.files, logs);
    if (indexes.length > 0) await commitIndexes(this.files, indexes);
  }

  private perform(step: Step): Promise<void> | void {
    switch (step.kind) {
      case "replace":
        return this.replace(step);
      case "merge":
        return this.merge(step);
      case "reindex":
        return this.reindex(step);
      case "cut":
        return this.cut(step);
      case "write":
        return this.write(step);
      case "roll":
        return this.roll(step);
      case "delete":
        return this.delete(step);
      case "side-file":
        return this.writeSideFile(step);
      case "restore":
        return this.restore(step);
      case "checkpoint":
        return this.hooks.setCheckpoint(step);
    }
  }

  /** Writes files aside, and waits until they can be committed. */
  private async stage(write: () => Promise<void> | void): Promise<void> {
    await this.discardingOnFailure(write);
    await this.whenStaged();
  }

  /** Waits until all that was written is durable and has been read back. */
  private whenStaged(): Promise<void> {
    return this.discardingOnFailure(() => this.files.whenWritten());
  }

  /** Until the commit, a failure or an interrupt takes back all that was staged, also by earlier steps of the group. */
  private async discardingOnFailure<T>(work: () => Promise<T> | T): Promise<T> {
    try {
      return await work();
    } catch (error) {
      await this.files.whenWritten().catch(() => {});
      tidyUp(() => discardStaged(this.files));
      throw error;
    }
  }

  /** Were the log to end lower, its broker would give out offsets a second time. */
  private guardLogEnd(segment: Segment, newEndOffset: number | undefined): void {
    const { logEndOffset } = this.plan;
    const holdsEnd =
      segment.baseOffset < logEndOffset && (segment.nextBaseOffset ?? Number.POSITIVE_INFINITY) > logEndOffset;
    const isHeldByNext = this.files.has(offsetFileName(logEndOffset, "log"));
    invariant(!holdsEnd || isHeldByNext || newEndOffset === logEndOffset, "the log keeps its end offset");
  }

  /** Replaces a segment together with some that follow it, if it can. Tells whether it did. */
  private async join(first: Segment): Promise<boolean> {
    const { files, joiner } = this;
    if (!joiner?.mayStartAt(first)) return false;
    await this.commitWaiting();
    const members = await this.discardingOnFailure(() =>
      joiner.stage(first, (member, end) => this.guardLogEnd(member, end)),
    );
    await this.whenStaged();
    const bases = members.map((member) => member.baseOffset);
    if (bases.length === 1) await commitReplacement(files, bases);
    if (bases.length > 1) await commitSwap(files, [bases[0]], bases, { inAnyOrder: this.plan.hasNoTransactions });
    return bases.length > 0;
  }

  private async replace(step: StepOf<"replace">): Promise<void> {
    if (await this.join(step.segment)) return;
    const { files } = this;
    const isNew = isFilled(step.segment) && !files.has(offsetFileName(step.segment.baseOffset, "log"));
    const segment = isNew ? step.segment : await this.discardingOnFailure(() => files.segment(step.segment));
    // A cut leaves no safe order: an index entry must not outlive its offset, nor be removed while aborted records stay.
    const isCut = step.size !== undefined;
    const needsSwap = isCut && this.canSwap(segment.baseOffset);
    const bases = await this.discardingOnFailure(async () => {
      const writer = new PieceWriter(files, segment, step.estimatedBytes, this.layout);
      try {
        const tally = await editSegment(files.context, segment, step.edit, (batch) => writer.append(batch), step.size);
        step.onEdited?.(tally);
        this.guardLogEnd(segment, writer.endOffset);
        writer.finish(step.aborted);
      } finally {
        writer.close();
      }
      if (writer.baseOffsets.length > 1 && step.aborted.length > 0 && !segment.kept) this.requireSafeSwap(segment);
      // An empty log would inherit the old transaction index.
      if (step.size === 0 && segment.indexes.txnindex)
        stageIndexes(files, segment.baseOffset, { txnindex: NO_BYTES }, segment.info);
      return writer.baseOffsets;
    });
    if (!segment.kept && !isCut && bases.length === 1) return void this.waiting.logs.push(segment.baseOffset);
    // A broker discards a swap that lies above any staged file.
    await this.commitWaiting();
    if (isFilled(segment) && bases.length === 1) return this.commitFilled(segment, isNew);
    // A 2.x broker splits an overflowing segment itself, over any swap beside it, and then loses both. So the later pieces
    // come first, as copies of what the old log still has.
    if (segment.kept)
      for (const base of bases.toReversed())
        await commitReplacement(files, [base], { isTimeIndexFirst: base !== segment.baseOffset || isFilled(segment) });
    else if (bases.length > 1 || needsSwap) await commitSwap(files, bases, [segment.baseOffset]);
    else await this.commitNewEnd(segment.baseOffset);
  }

  /**
   * Only a swap or a recovery brings a lost end's ABORT markers, their entries and their records back together. After a stop
   * either may cut the old log at its first damage, so they serve only where nothing intact follows that.
   */
  private async commitFilled({ baseOffset, nextBaseOffset, kept = [] }: Segment, isNew: boolean): Promise<void> {
    const onlyGrows = !isNew && kept.every(({ path, from, framing }) => path || (from === 0 && !framing));
    if (onlyGrows && this.canSwap(baseOffset)) await commitSwap(this.files, [baseOffset], [baseOffset]);
    else if (onlyGrows && nextBaseOffset === undefined) await this.commitNewEnd(baseOffset);
    else await commitReplacement(this.files, [baseOffset], { isTimeIndexFirst: true });
  }

  /** For a last segment that gains or loses markers where a swap is not safe. Only recovery makes up for a stop half-way. */
  private commitNewEnd(baseOffset: number): Promise<void> {
    const commit = () => commitReplacement(this.files, [baseOffset], { isTimeIndexFirst: true });
    return this.hooks.whileUnclean ? this.hooks.whileUnclean(commit) : commit();
  }

  private canSwap(baseOffset: number): boolean {
    return swapKeepsTransactions((name) => this.files.has(name)) || !hasTxnIndex(this.files, baseOffset);
  }

  private requireSafeSwap(segment: Segment): void {
    if (swapKeepsTransactions((name) => this.files.has(name))) return;
    throw refusal({
      code: "unsafe-split",
      file: segment.path,
      problem:
        "the segment would have to be split, and on Kafka 2.1 or 2.2 an interruption could expose its aborted records",
      remedy: "choose a codec that keeps it under 2 GiB",
    });
  }

  private async merge({ formGroups }: StepOf<"merge">): Promise<void> {
    const { files } = this;
    const sizeOf = (segment: Segment, part: string) =>
      files.infoOf(offsetFileName(segment.baseOffset, part))?.size ?? 0;
    const freeBytes = files.disk.freeBytes(files.directory);
    const situation = { sizeOf, freeBytes, keepsApart: this.hooks.keepsApart, joined: this.joiner?.joined };
    const groups = formGroups(situation).filter((group) => group.length > 1);
    const bytes = groups.flat().reduce((sum, segment) => sum + sizeOf(segment, "log"), 0);
    files.context.startPhase(`${files.label}: merging`, bytes);
    for (const group of groups) {
      const members = group.map((member) => files.segment(member));
      const [first, ...rest] = members;
      if (rest.every((member) => member.info.size === 0)) {
        await removeSegments(
          files,
          rest.map((member) => member.baseOffset),
        );
      } else {
        await this.stage(() => this.concatenate(members));
        await commitSwap(
          files,
          [first.baseOffset],
          members.map((member) => member.baseOffset),
          { inAnyOrder: this.plan.hasNoTransactions },
        );
      }
    }
  }

  /** Like the broker, it gives the result the name of the first member and the mtime of the last. */
  private async concatenate(members: readonly Segment[]): Promise<void> {
    const { context } = this.files;
    const attributes = { ...members[0].info, mtimeMicros: members[members.length - 1].info.mtimeMicros };
    const writer = new SegmentWriter(this.files, members[0].baseOffset, attributes, this.layout);
    try {
      for (const member of members)
        await editSegment(context, member, { kind: "copy" }, (batch) => writer.append(batch));
      writer.finish(members.flatMap((member) => readAbortedTransactions(context, member)));
    } finally {
      writer.close();
    }
  }

  private reindex(step: StepOf<"reindex">): Promise<void> {
    const { files } = this;
    const { aborted, skipsDamage, parts = ["timeindex", "index"] as const } = step;
    const intervalBytes = this.layout.indexIntervalBytes;
    return this.discardingOnFailure(async () => {
      const segment = files.segment(step.segment);
      const rebuilt = await buildIndexes(files.context, segment, { intervalBytes, skipsDamage });
      const contents = Object.fromEntries(parts.map((part) => [part, rebuilt[part]]));
      const txnindex = aborted?.length ? txnIndexBytes(aborted) : undefined;
      stageIndexes(files, segment.baseOffset, { ...contents, txnindex }, segment.info);
      this.waiting.indexes.push({ baseOffset: segment.baseOffset, parts: aborted ? ["txnindex", ...parts] : parts });
    });
  }

  private async delete({ segment, isCovered }: StepOf<"delete">): Promise<void> {
    if (!isCovered) this.guardLogEnd(segment, undefined);
    await removeSegments(this.files, [segment.baseOffset], isCovered);
    this.files.context.advance(segment.info.size);
  }

  private cut(step: StepOf<"cut">): void {
    const { files } = this;
    const { baseOffset, info } = files.segment(step.segment);
    files.preserve(files.namesOf(baseOffset).slice(1));
    using(files.openForUpdate(offsetFileName(baseOffset, "log")), (file) => {
      try {
        files.create(stagedName(baseOffset, CUT_NOTE), info).close();
      } catch (error) {
        if (!hasErrorCode(error, "no-space")) throw error;
      }
      file.truncate(step.size);
      finishFile(file, info);
    });
    files.remove(stagedName(baseOffset, CUT_NOTE));
  }

  private async write({ baseOffset, fill }: StepOf<"write">): Promise<void> {
    invariant(baseOffset >= this.plan.logEndOffset, "a new segment starts at or after the log's end");
    await this.stage(async () => {
      const writer = new SegmentWriter(this.files, baseOffset, this.attributesOfNewFile(), this.layout);
      try {
        writer.finish(await fill(writer));
      } finally {
        writer.close();
      }
    });
    await commitReplacement(this.files, [baseOffset]);
  }

  /** Only empty files are made, so it works with no free byte. The log comes last: indexes without one are harmless. */
  private async roll({ baseOffset }: StepOf<"roll">): Promise<void> {
    const { files } = this;
    const attributes = this.attributesOfNewFile();
    const create = (...parts: string[]) =>
      this.stage(() => {
        for (const part of parts) files.write(offsetFileName(baseOffset, part), NO_BYTES, attributes);
      });
    await create("index", "timeindex");
    await files.sync();
    await create("log");
    await files.sync();
  }

  private async writeSideFile({ name, bytes }: StepOf<"side-file">): Promise<void> {
    const { files } = this;
    if (bytes === undefined) {
      files.remove(name);
      // Only once the offset index is gone does a broker rebuild the others.
      if (name.endsWith(".index")) await files.sync();
      return;
    }
    await this.putInPlace(name, (temporary) =>
      files.write(temporary, bytes, files.infoOf(name) ?? this.attributesOfNewFile()),
    );
  }

  /** A broker deletes a `.cleaned` file that is named for an offset, and overwrites a `.tmp`. */
  private async putInPlace(name: string, write: (temporary: string) => Promise<void> | void): Promise<void> {
    const { files } = this;
    const temporary = `${name}.${parseOffsetFileName(name) ? "cleaned" : "tmp"}`;
    files.remove(temporary);
    try {
      await write(temporary);
      await files.whenWritten();
    } catch (error) {
      tidyUp(() => files.remove(temporary));
      throw error;
    }
    files.rename(temporary, name);
    await files.sync();
  }

  private async restore(step: StepOf<"restore">): Promise<void> {
    const { files } = this;
    const bases = [...step.files.keys()].flatMap((name) => {
      const parsed = parseOffsetFileName(name);
      return parsed?.part === "log" && !parsed.leftover ? [parsed.offset] : [];
    });
    if (bases.length === 0) {
      for (const [name, source] of step.files)
        await this.putInPlace(name, (temporary) => this.bringIn(temporary, source));
      return;
    }
    const [base] = bases;
    const isOneForOne = bases.length === 1 && step.replaces.every((replaced) => replaced === base);
    if (isOneForOne && step.replaces.length > 0) await this.restoreMarkers(step, base);
    await this.stage(async () => {
      for (const [name, source] of step.files) {
        await this.bringIn(`${name}.cleaned`, source);
        const size = files.infoOf(`${name}.cleaned`)?.size ?? 0;
        await files.context.pace(name.endsWith(".log") ? size : 0, size);
      }
    });
    // Neither order of log and transaction index is safe if entries come back together with their markers.
    const [abortsBytes, presentBytes] = [stagedName, offsetFileName].map(
      (nameOf) => files.infoOf(nameOf(base, "txnindex"))?.size,
    );
    const abortsDiffer = abortsBytes !== presentBytes;
    // Taking back a filled tail is a cut.
    const cutsAborts = (abortsBytes ?? 0) < (presentBytes ?? 0) && step.presentEnd > this.plan.logEndOffset;
    const maySwap = step.replaces.length > 0 && !step.mayBeDamaged && this.canSwap(base);
    const needsSwap = !isOneForOne || ((abortsDiffer || step.raisesEnd) && maySwap);
    if (needsSwap) await commitSwap(files, bases, step.replaces);
    else if ((step.raisesEnd || cutsAborts) && step.replaces.length > 0) await this.commitNewEnd(base);
    else await commitReplacement(files, [base], { isTimeIndexFirst: true });
  }

  private async bringIn(name: string, source: FileSource): Promise<void> {
    if (typeof source === "string") this.files.copyIn(name, source);
    else this.files.write(name, await source(), this.attributesOfNewFile());
  }

  /** Restores markers if no swap will bring them back with their index entries. `commitNewEnd` does those past the log's end. */
  private async restoreMarkers(step: StepOf<"restore">, baseOffset: number): Promise<void> {
    const { files } = this;
    const [log, source] = ["log", "txnindex"].map((part) => step.files.get(offsetFileName(baseOffset, part)));
    if (typeof log !== "string" || !source || (!step.mayBeDamaged && swapKeepsTransactions((name) => files.has(name))))
      return;
    const segment = files.segment({ baseOffset });
    const rebuilt = stagedName(baseOffset, "aborts");
    if (typeof source !== "string") await this.stage(() => this.bringIn(rebuilt, source));
    const txnindex = typeof source === "string" ? source : (files.pathOf(rebuilt) as string);
    const markers = await findLostMarkers(files.context, segment, { log, txnindex }, step.presentEnd);
    files.remove(rebuilt);
    if (markers.length === 0) return;
    await this.stage(() => stageWithMarkers(files, segment, markers));
    await commitReplacement(files, [baseOffset], { isTimeIndexFirst: true });
  }

  /** Copies a segment's owner and mode, which are the broker's even where the directory belongs to a group. */
  private attributesOfNewFile(): FileAttributes {
    const { files } = this;
    const log = files.names().findLast((name) => name.endsWith(".log") && parseOffsetFileName(name));
    const { uid, gid, mode } =
      (log === undefined ? undefined : files.infoOf(log)) ?? ownershipIn(files.disk, files.directory);
    return { uid, gid, mode };
  }
}
