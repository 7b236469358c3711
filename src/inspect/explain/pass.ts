/** Simulates a pass of the cleaner, and counts its result in bytes. */

import type { Int64 } from "../../base/int64.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { Segment } from "../../log/segment.js";
import type { LogSurvey } from "../../log/survey.js";
import type { CleanableRange } from "../../rules/cleanable-range.js";
import { type CleaningVerdict, findRemovable } from "../cleaning/pass.js";
import { storedBytesOf } from "../stats/keys.js";
import type { ExplainJob } from "./cause.js";

export interface Pass {
  readonly range: CleanableRange;
  /** Absent for a damaged log. */
  readonly verdict?: CleaningVerdict;
}

export interface Share {
  records: number;
  bytes: number;
  firstOffset: number | undefined;
}

export interface PassWeights {
  readonly removable: Share;
  /** Tombstones that stay, and the earliest horizon among them. */
  readonly waiting: Share & { horizon?: Int64 };
}

/** `segments` are the partition's first. */
export function judge(job: ExplainJob, survey: LogSurvey, segments: readonly Segment[]): Promise<CleaningVerdict> {
  const { log, settings, nowMs } = job;
  log.startPhase("reading keys", segments);
  return findRemovable(log, survey, segments, {
    nowMs,
    deleteRetentionMs: settings.get("delete.retention.ms"),
    tombstones: "expire",
    firstDirtyOffset: survey.firstDirtyOffset,
  });
}

export async function weigh({ log }: ExplainJob, verdict: CleaningVerdict): Promise<PassWeights> {
  const none = (): Share => ({ records: 0, bytes: 0, firstOffset: undefined });
  const { removable, waiting }: PassWeights = { removable: none(), waiting: none() };
  if (verdict.dropped.size + verdict.keptTombstones === 0) return { removable, waiting };
  const records = new RecordCursor(log.context.limits);
  let ordinal = 0;
  const add = (share: Share, batch: BatchView) => {
    share.records++;
    share.bytes += storedBytesOf(batch, records);
    share.firstOffset ??= records.offset;
  };
  const visit = (batch: BatchView) => {
    for (records.open(batch); records.next(); ordinal++) {
      if (verdict.dropped.has(ordinal)) add(removable, batch);
      else if (!batch.isControl && records.valueLength < 0) {
        add(waiting, batch);
        const horizon = batch.deleteHorizon;
        if (horizon !== undefined && horizon < (waiting.horizon ?? Number.POSITIVE_INFINITY)) waiting.horizon = horizon;
      }
    }
  };
  const segments = verdict.segments.map(({ segment }) => segment);
  log.startPhase("weighing records", segments);
  await log.batches({ segments }, "refuse").each(visit);
  for (const share of [removable, waiting]) share.bytes = Math.round(share.bytes);
  return { removable, waiting };
}
