/** Why the records of one key are still in a log. */

import { formatTime } from "../../base/human.js";
import type { Int64 } from "../../base/int64.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { CleaningBound } from "../../rules/cleanable-range.js";
import { kindOfBatch } from "../stats/digest.js";
import type { ExplainJob } from "./cause.js";
import type { Outline } from "./outline.js";
import type { Pass } from "./pass.js";

const EXPLANATIONS = {
  current: "The key's current value, which only a later record or retention removes.",
  removable: "The next pass of the cleaner removes it.",
  "awaits-repair": "The cleaner would process it, but the log is damaged.",
  "delete-horizon": "The key's tombstone, which stays until its delete horizon, so that slow consumers see the delete.",
  "successor-out-of-reach": "Superseded, but only by a record that the cleaner cannot reach",
  "out-of-reach": "The cleaner cannot reach it",
  undecided: "Part of a transaction that is still open.",
  "below-log-start": "No consumer can read it, but it stays on disk until its whole segment is below the log start.",
  "not-compacted": "The topic is not compacted, so it stays until retention deletes its segment.",
};

const BOUNDS: Record<CleaningBound, string> = {
  "active-segment": "the active segment begins at",
  "log-end": "the log ends at",
  "high-watermark": "the high watermark is",
  "open-transaction": "a transaction is open from",
  "min-compaction-lag": "min.compaction.lag.ms applies from",
};

export type KeyReasonCode = keyof typeof EXPLANATIONS;

export interface KeyReason {
  readonly code: KeyReasonCode;
  readonly explanation: string;
  readonly records: number;
  readonly firstOffset: number;
  readonly lastOffset: number;
}

interface Sighting {
  readonly offset: number;
  readonly fate: ReturnType<typeof kindOfBatch>;
  readonly isTombstone: boolean;
  readonly isDropped: boolean;
  readonly horizon: Int64 | undefined;
}

/** `pass` is absent for a topic that is not compacted. Holds one record at a time, however busy the key. */
export async function explainKey(
  { log }: ExplainJob,
  key: Uint8Array,
  outline: Outline,
  pass: Pass | undefined,
): Promise<KeyReason[]> {
  const reasons = new Map<KeyReasonCode, KeyReason>();
  const settle = (record: Sighting, successorOffset?: number) => {
    const code = reasonFor(record, successorOffset, outline, pass);
    const { offset } = record;
    const earlier = reasons.get(code) ?? {
      code,
      explanation: describe(code, record, pass),
      records: 0,
      firstOffset: offset,
      lastOffset: offset,
    };
    const offsets = {
      firstOffset: Math.min(earlier.firstOffset, offset),
      lastOffset: Math.max(earlier.lastOffset, offset),
    };
    reasons.set(code, { ...earlier, ...offsets, records: earlier.records + 1 });
  };

  const records = new RecordCursor(log.context.limits);
  let latest: Sighting | undefined;
  // The cleaner's verdict numbers the records from the log's first.
  let ordinal = 0;
  const visit = (batch: BatchView) => {
    for (records.open(batch); records.next(); ordinal++) {
      if (batch.isControl || records.keyLength !== key.length) continue;
      if (Buffer.compare(records.borrowKey() ?? key, key) !== 0) continue;
      const record = {
        offset: records.offset,
        fate: kindOfBatch(batch, batch.isTransactional ? outline.transactions.outcomeOf(batch) : "committed"),
        isTombstone: records.valueLength < 0,
        isDropped: pass?.verdict?.dropped.has(ordinal) === true,
        horizon: batch.deleteHorizon,
      };
      if (record.fate) settle(record);
      else {
        if (latest) settle(latest, record.offset);
        latest = record;
      }
    }
  };
  log.startPhase("finding the key");
  // The outline has the damage.
  await log.batches({}, "skip").each(visit);
  if (latest) settle(latest);
  return [...reasons.values()].sort((a, b) => a.firstOffset - b.firstOffset);
}

function reasonFor(
  record: Sighting,
  successorOffset: number | undefined,
  outline: Outline,
  pass: Pass | undefined,
): KeyReasonCode {
  if (record.isDropped) return "removable";
  if (record.offset < outline.logStartOffset) return "below-log-start";
  if (!pass) return "not-compacted";
  if (record.fate === "undecided") return "undecided";
  if (!record.fate && !record.isTombstone && successorOffset === undefined) return "current";
  if (record.offset >= pass.range.endOffset) return "out-of-reach";
  if (successorOffset !== undefined && successorOffset >= pass.range.endOffset) return "successor-out-of-reach";
  return pass.verdict ? "delete-horizon" : "awaits-repair";
}

function describe(code: KeyReasonCode, { horizon }: Sighting, pass: Pass | undefined): string {
  const text = EXPLANATIONS[code];
  if (pass && code.endsWith("out-of-reach"))
    return `${text}: ${BOUNDS[pass.range.bound]} offset ${pass.range.boundOffset}.`;
  if (code !== "delete-horizon") return text;
  return `${text} ${horizon === undefined ? "It has none yet." : `That is ${formatTime(horizon)}.`}`;
}
