/** What retention would take now, and what keeps it from taking more. */

import { dataViewOf } from "../../base/bytes.js";
import { formatBytes, formatDuration, formatTime, plural } from "../../base/human.js";
import { TIME_INDEX } from "../../codec/index/indexes.js";
import { hasErrorCode } from "../../io/disk.js";
import { readFile } from "../../io/files.js";
import { mtimeMsOf, type Segment, segmentsFrom } from "../../log/segment.js";
import { findExpired, type RetentionLimits, type RetentionVerdict } from "../retention/pass.js";
import { describeTimestamp, firstTimestamp, type MisdatedRecords, SegmentTimes } from "../retention/segment-times.js";
import { type Cause, type ExplainJob, planningCommand, readingCommand } from "./cause.js";

const IGNORE_FUTURE = "--ignore-future-timestamps";

const segmentsOf = ({ expired }: RetentionVerdict): Segment[] => expired.map(({ segment }) => segment);

export async function explainRetention(job: ExplainJob, logEndOffset: number, notes: string[]): Promise<Cause[]> {
  const { log, settings, nowMs } = job;
  const start = log.startOffset;
  const limits = {
    retentionMs: settings.get("retention.ms"),
    retentionBytes: settings.get("retention.bytes"),
    highWatermark: Math.max(job.highWatermark, start),
    logStartOffset: start,
    logEndOffset,
    nowMs,
  };
  if (settings.sourceOf("retention.ms") === "default") {
    notes.push(
      'No retention.ms is known, so Kafka\'s default of 7 days is assumed. Give `config["retention.ms"]` or `brokerConfig`.',
    );
  }
  try {
    return await new RetentionExplainer(job, limits).findCauses();
  } catch (error) {
    if (!hasErrorCode(error, "damaged")) throw error;
    const { file, position, problem } = error;
    const segment = log.segments.find(({ path }) => path === file);
    return [
      {
        code: "damage",
        explanation: `The age of the segment at offset ${segment?.baseOffset} cannot be checked: ${problem}. A broker still uses its time index.`,
        offset: segment?.baseOffset,
        file,
        position,
        heldBytes: log.bytes(segmentsFrom(log.segments, segment?.baseOffset ?? 0)),
        command: readingCommand(job, "verify"),
      },
    ];
  }
}

class RetentionExplainer {
  private readonly cutoffMs: number;

  constructor(
    private readonly job: ExplainJob,
    private readonly limits: RetentionLimits,
  ) {
    this.cutoffMs = limits.nowMs - limits.retentionMs;
  }

  /** Each obstacle is measured by judging again without it. */
  async findCauses(): Promise<Cause[]> {
    const actual = await this.judge({});
    const unblocked = actual.blocker ? await this.judge({ ignoresFuture: true }) : actual;
    const replicated = unblocked.isHeldByHighWatermark
      ? await this.judge({ ignoresFuture: true, highWatermark: Number.POSITIVE_INFINITY })
      : unblocked;
    return [
      ...this.due(actual),
      ...Array.from(unblocked.misdated.values(), (records) => this.misdated(records, segmentsOf(unblocked))),
      ...this.unreplicated(segmentsOf(replicated).slice(unblocked.expired.length)),
      ...(await this.withinLimits(this.job.log.segments.slice(replicated.expired.length), replicated)),
    ];
  }

  private judge(changes: Partial<RetentionLimits>): Promise<RetentionVerdict> {
    this.job.log.startPhase("dating segments");
    return findExpired(this.job.log, { ...this.limits, ...changes });
  }

  /** `retain` assumes no limit, so one that was assumed here is spelled out. */
  private retainCommand(...flags: string[]): string {
    const isAssumed = this.job.settings.sourceOf("retention.ms") === "default";
    return planningCommand(this.job, "retain", ...(isAssumed ? ["--retention-ms", "7d"] : []), ...flags);
  }

  private due({ expired }: RetentionVerdict): Cause[] {
    const segments = expired.map(({ segment }) => segment);
    const misled = expired.findIndex(
      ({ segment, rule }) => rule === "time" && this.indexedTime(segment) >= this.cutoffMs,
    );
    const due = misled < 0 ? segments : segments.slice(0, misled);
    const causes: Cause[] = [];
    if (due.length > 0) {
      causes.push({
        code: "retention-due",
        explanation: `Nothing holds back the oldest ${plural(due.length, "segment")}: a running broker deletes that much at its next retention check.`,
        offset: due[0].baseOffset,
        heldBytes: this.job.log.bytes(due),
        command: this.retainCommand(),
      });
    }
    if (misled >= 0) {
      const segment = segments[misled];
      const time = this.indexedTime(segment);
      causes.push({
        code: "time-index",
        explanation: `The records of the segment at offset ${segment.baseOffset} are past the limit, but its time index is wrong or missing, so a broker dates it ${formatTime(time)}.`,
        offset: segment.baseOffset,
        timestamp: BigInt(time),
        file: segment.indexes.timeindex ?? segment.path,
        heldBytes: this.job.log.bytes(segments.slice(misled)),
        command: readingCommand(this.job, "verify-index"),
      });
    }
    return causes;
  }

  /** What a broker takes for a segment's largest time. */
  private indexedTime(segment: Segment): number {
    const path = segment.indexes.timeindex;
    const bytes = path === undefined ? new Uint8Array() : readFile(this.job.log.context.disk, path);
    const wholeBytes = bytes.length - (bytes.length % TIME_INDEX.entryBytes);
    if (wholeBytes === 0) return mtimeMsOf(segment);
    const { timestamp } = TIME_INDEX.readEntry(
      dataViewOf(bytes),
      wholeBytes - TIME_INDEX.entryBytes,
      segment.baseOffset,
    );
    return timestamp < 0 ? mtimeMsOf(segment) : Number(timestamp);
  }

  private misdated(
    { fault, records, firstOffset, firstTimestamp }: MisdatedRecords,
    expired: readonly Segment[],
  ): Cause {
    const others = records > 1 ? `, one of ${plural(records, "such record")}` : "";
    const subject = `Offset ${firstOffset} is ${describeTimestamp(firstTimestamp, fault)}${others}.`;
    const isEarly = fault === "seconds";
    return {
      code: fault === "future" ? "future-timestamp" : "wrong-unit-timestamp",
      explanation: isEarly
        ? `${subject} A broker reads that as 1970, so such records can be deleted too early.`
        : `${subject} A broker dates a segment by its latest timestamp, and never deletes a segment that follows one that it keeps.`,
      offset: firstOffset,
      timestamp: BigInt(firstTimestamp),
      heldBytes: isEarly ? 0 : this.job.log.bytes(segmentsFrom(expired, firstOffset)),
      command: isEarly
        ? readingCommand(this.job, "lookup", "--offset", String(firstOffset))
        : this.retainCommand(IGNORE_FUTURE),
    };
  }

  private unreplicated(held: readonly Segment[]): Cause[] {
    const { highWatermark } = this.limits;
    if (held.length === 0) return [];
    const explanation = `The high watermark is ${highWatermark}, and a segment stays until all of it is replicated. Look for a follower that lags.`;
    return [{ code: "high-watermark", explanation, offset: highWatermark, heldBytes: this.job.log.bytes(held) }];
  }

  private async withinLimits(kept: readonly Segment[], { activeDamage }: RetentionVerdict): Promise<Cause[]> {
    const { retentionMs, retentionBytes } = this.limits;
    const held = { offset: kept[0]?.baseOffset, heldBytes: this.job.log.bytes(kept) };
    if (held.heldBytes === 0) return [];
    if (activeDamage) {
      const { position, problem } = activeDamage;
      const explanation = `The active segment is past the limit, but damaged: ${problem}.`;
      return [
        {
          code: "damage",
          explanation,
          ...held,
          file: kept[0].path,
          position,
          command: readingCommand(this.job, "verify"),
        },
      ];
    }
    if (retentionMs >= 0) return this.tooYoung(kept[0], held);
    if (retentionBytes < 0)
      return [{ code: "retention-unlimited", explanation: "The topic has no limit on time or size.", ...held }];
    const explanation = `Without the segment at offset ${held.offset}, the log would be below retention.bytes, ${formatBytes(retentionBytes)}.`;
    return [{ code: "within-retention", explanation, ...held }];
  }

  private async tooYoung(segment: Segment, held: Pick<Cause, "offset" | "heldBytes">): Promise<Cause[]> {
    const { log, settings, nowMs } = this.job;
    const times = await SegmentTimes.read(log.context, segment, nowMs);
    const subject = `The segment at offset ${segment.baseOffset}`;
    const expiry = (timeMs: number) =>
      `${formatTime(timeMs)}, so it expires in ${formatDuration(timeMs - this.cutoffMs)}`;
    const future = times.firstInFuture;
    if (future) {
      const cause = this.misdated(future, []);
      const explanation = `${cause.explanation} Its segment may not have reached the limit in any case.`;
      return [
        {
          ...cause,
          explanation,
          heldBytes: held.heldBytes,
          command: readingCommand(this.job, "lookup", "--offset", String(future.firstOffset)),
        },
      ];
    }
    if (times.largest < 0) {
      const explanation = `${subject} has no timestamps and is dated by its file's modification time, which a copy resets. That is ${expiry(mtimeMsOf(segment))}.`;
      return [{ code: "no-timestamps", explanation, ...held, file: segment.path }];
    }
    const first = await firstTimestamp(log.context, segment);
    const isMixed = first >= 0 && first < this.cutoffMs;
    const isActive = isMixed && segment.nextBaseOffset === undefined;
    const explanation = [
      `${subject} has a record from ${expiry(times.largest)}.`,
      ...(isMixed ? [`Its first record, from ${formatTime(first)}, is kept until then too.`] : []),
      ...(isActive
        ? [`It is still being written to; segment.ms is ${formatDuration(settings.get("segment.ms"))}.`]
        : []),
    ].join(" ");
    return [
      {
        code: isActive ? "active-segment" : "within-retention",
        explanation,
        ...held,
        timestamp: BigInt(times.largest),
      },
    ];
  }
}
