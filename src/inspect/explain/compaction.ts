/** What the cleaner would remove now, whether a broker would run it, and what keeps it from going further. */

import { formatBytes, formatCount, formatDuration, formatTime, plural } from "../../base/human.js";
import { checkpointedOffset } from "../../log/location.js";
import { endsAtOrBelow, segmentsFrom } from "../../log/segment.js";
import type { LogSurvey } from "../../log/survey.js";
import { type CleanableRange, dirtyRatio, findCleanableRange } from "../../rules/cleanable-range.js";
import { type Cause, type ExplainJob, planningCommand, readingCommand } from "./cause.js";
import { type LogFault, type Outline, outlineDamaged, readOutline } from "./outline.js";
import { judge, type Pass, type PassWeights, weigh } from "./pass.js";

export async function explainCompaction(job: ExplainJob): Promise<{ causes: Cause[]; outline: Outline; pass: Pass }> {
  let outline = await readOutline(job);
  let pass: Pass = { range: rangeOf(job, outline) };
  const cleanable = job.log.segments.filter(({ baseOffset }) => baseOffset < pass.range.endOffset);
  let weights: PassWeights | undefined;
  try {
    pass = { ...pass, verdict: outline.survey && (await judge(job, outline.survey, cleanable)) };
    weights = pass.verdict && (await weigh(job, pass.verdict));
  } catch (error) {
    outline = await outlineDamaged(job, error);
  }
  // No compacted topic takes a record without a key, so this one was wrongly guessed to be one.
  if (pass.verdict?.removed.keyless && !job.settings.isPolicyKnown) return { causes: [], outline, pass };

  const heldBytes = weights?.removable.bytes ?? job.log.bytes(cleanable);
  const obstacles = [
    ...disabledCleaner(job, heldBytes),
    ...outline.faults.map((fault) => describeFault(job, fault, pass.range)),
    ...(await staleCheckpoint(job, outline, pass)),
  ];
  const causes = [
    ...obstacles,
    ...(weights ? describePass(job, outline, pass, weights, obstacles.length === 0) : []),
    ...describeBounds(job, outline),
  ];
  return { causes, outline, pass };
}

function rangeOf({ settings, nowMs }: ExplainJob, outline: Outline, heedsLag = true): CleanableRange {
  const minCompactionLagMs = heedsLag ? settings.get("min.compaction.lag.ms") : 0;
  return findCleanableRange(outline, { nowMs, minCompactionLagMs, includesActive: false });
}

function disabledCleaner(job: ExplainJob, heldBytes: number): Cause[] {
  const { broker } = job.node;
  if (broker.get("log.cleaner.enable") && broker.get("log.cleaner.threads") > 0) return [];
  const setting = broker.get("log.cleaner.enable") ? "log.cleaner.threads=0" : "log.cleaner.enable=false";
  const explanation = `The broker has ${setting}, so it compacts nothing.`;
  return [{ code: "cleaner-disabled", explanation, heldBytes, command: planningCommand(job, "compact") }];
}

function describeFault(job: ExplainJob, fault: LogFault, { endOffset }: CleanableRange): Cause {
  const { segment, offset, position, problem, isUnreadable } = fault;
  const place = { offset, file: segment.path, position, command: readingCommand(job, "verify", "--deep") };
  const heldBytes = job.log.bytes(
    job.log.segments.filter(({ baseOffset }) => baseOffset >= segment.baseOffset && baseOffset < endOffset),
  );
  if (isUnreadable && segment.baseOffset < endOffset) {
    const explanation = `The batch at offset ${offset} stops the cleaner: ${problem}. The broker marks the partition as uncleanable, and fails on the same batch after each restart.`;
    return { code: "stops-cleaner", explanation, ...place, heldBytes };
  }
  const effect = isUnreadable
    ? "The broker's cleaner has not got that far"
    : "The broker's cleaner does not check, and may give the damaged data a valid checksum";
  const explanation = `The log is damaged at offset ${offset}: ${problem}. ${effect}; kseg compacts nothing until it is repaired.`;
  return { code: "damage", explanation, ...place, heldBytes: 0 };
}

async function staleCheckpoint(
  job: ExplainJob,
  { survey, logEndOffset }: Outline,
  { range, verdict }: Pass,
): Promise<Cause[]> {
  const { log } = job;
  const offset = checkpointedOffset(log, "cleaner") ?? 0;
  const file = log.logDirectory?.checkpointPath("cleaner");
  const cause = { code: "stale-checkpoint", offset, file, command: planningCommand(job, "compact") } as const;
  if (offset > logEndOffset) {
    const explanation = `The cleaner's checkpoint, ${offset}, is past the end of the log. A broker before 2.4 cleans nothing until the log gets there; later ones start again.`;
    return [{ ...cause, explanation, heldBytes: 0 }];
  }
  const clean = log.segments.filter((segment) => endsAtOrBelow(segment, Math.min(offset, range.endOffset)));
  if (!survey || !verdict?.removed.superseded || clean.length === 0) return [];
  const missed = await judge(job, survey, clean);
  if (missed.removed.superseded === 0) return [];
  const explanation = `The cleaner's checkpoint says that the log is clean below offset ${offset}, yet that part holds ${plural(missed.removed.superseded, "superseded record")}. A broker never compares those again.`;
  return [{ ...cause, explanation, heldBytes: (await weigh(job, missed)).removable.bytes }];
}

function describePass(
  job: ExplainJob,
  outline: Outline,
  { range, verdict }: Pass,
  { removable, waiting }: PassWeights,
  canRun: boolean,
): Cause[] {
  const { log, settings } = job;
  const causes: Cause[] = [];
  if (removable.records > 0) {
    const firstDirty = outline.firstDirtyOffset;
    const [ratio, minimum] = [dirtyRatio(log, firstDirty, range.endOffset), settings.get("min.cleanable.dirty.ratio")];
    const subject = `A pass would remove ${plural(removable.records, "record")}`;
    const cause = {
      offset: removable.firstOffset,
      heldBytes: removable.bytes,
      command: planningCommand(job, "compact"),
    };
    if (ratio <= minimum && !(ratio > 0 && isOverdue(job, outline.survey, firstDirty))) {
      const explanation = `${subject}, but the dirty ratio is ${ratio.toFixed(2)}, and a broker starts one only above ${minimum}.`;
      causes.push({ code: "dirty-ratio", explanation, ...cause });
    } else if (canRun) {
      const explanation = `${subject}, and nothing in the files prevents it. If the broker is running, look in its log-cleaner.log for a cleaner that died.`;
      causes.push({ code: "compaction-due", explanation, ...cause });
    }
  }
  if (waiting.records > 0) {
    const delay = formatDuration(settings.get("delete.retention.ms"));
    const first =
      waiting.horizon === undefined
        ? "None has a removal time yet"
        : `The first can be removed after ${formatTime(waiting.horizon)}`;
    causes.push({
      code: "delete-horizon",
      explanation: `The cleaner keeps ${plural(waiting.records, "tombstone")} until ${delay} after it first cleans each one. ${first}.`,
      offset: waiting.firstOffset,
      timestamp: waiting.horizon === undefined ? undefined : BigInt(waiting.horizon),
      heldBytes: waiting.bytes,
    });
  }
  if (causes.length === 0 && removable.records === 0 && verdict?.distinctKeys) {
    causes.push({
      code: "all-live",
      explanation: `Below offset ${range.endOffset}, no key has two records (there are ${formatCount(verdict.distinctKeys)}). Only a tombstone or retention removes a key's last value.`,
      heldBytes: job.log.bytes(verdict.segments.map(({ segment }) => segment)),
      command: readingCommand(job, "stats", "--deep"),
    });
  }
  return causes;
}

/** `max.compaction.lag.ms` starts a pass whatever the ratio. */
function isOverdue({ settings, nowMs }: ExplainJob, survey: LogSurvey | undefined, firstDirty: number): boolean {
  if (settings.sourceOf("max.compaction.lag.ms") === "default") return false;
  const limitMs = nowMs - settings.get("max.compaction.lag.ms");
  const dirty = survey?.segments.filter(({ segment }) => (segment.nextBaseOffset ?? 0) > firstDirty) ?? [];
  return dirty.some(({ firstTime }) => firstTime < limitMs);
}

/** Lifts one bound after another, so that each shows, and not just the lowest. */
function describeBounds(job: ExplainJob, outline: Outline): Cause[] {
  const { segments } = job.log;
  const { highWatermark, logEndOffset } = outline;
  const ranges = [
    rangeOf(job, outline),
    rangeOf(job, outline, false),
    rangeOf(job, { ...outline, lastStableOffset: highWatermark }),
    rangeOf(job, { ...outline, lastStableOffset: highWatermark }, false),
    rangeOf(job, { ...outline, highWatermark: logEndOffset, lastStableOffset: logEndOffset }, false),
  ];
  return [...new Map(ranges.map((range) => [range.bound, range])).values()].flatMap((range) => {
    const later = segmentsFrom(segments, range.boundOffset);
    const heldBytes = job.log.bytes(range.bound === "active-segment" ? later : later.slice(0, -1));
    return heldBytes === 0 ? [] : [{ ...describeBound(job, outline, range), offset: range.boundOffset, heldBytes }];
  });
}

function describeBound(
  job: ExplainJob,
  { transactions }: Outline,
  { bound, boundOffset }: CleanableRange,
): Omit<Cause, "heldBytes"> {
  const { settings } = job;
  switch (bound) {
    case "open-transaction": {
      const open = transactions.openTransactions().find(({ lastOffset }) => lastOffset >= boundOffset);
      const owner = open && open.firstOffset <= boundOffset ? ` of producer ${open.producerId}` : "";
      const explanation = `A transaction${owner} is open from offset ${boundOffset}, and the cleaner stops before that segment.`;
      return { code: bound, explanation, command: readingCommand(job, "transactions") };
    }
    case "high-watermark":
      return {
        code: bound,
        explanation: `The high watermark is ${boundOffset}, and the cleaner stops before that segment. Look for a follower that lags.`,
      };
    case "min-compaction-lag": {
      const lag = formatDuration(settings.get("min.compaction.lag.ms"));
      const explanation = `The segment at offset ${boundOffset} has a record younger than min.compaction.lag.ms, ${lag}, and the cleaner stops before it.`;
      return {
        code: bound,
        explanation,
        command: planningCommand(job, "compact", "--config", "min.compaction.lag.ms=0"),
      };
    }
    default: {
      const limits = `${formatBytes(settings.get("segment.bytes"))} or ${formatDuration(settings.get("segment.ms"))}`;
      const explanation = `The active segment is never cleaned. It rolls at ${limits}, and only when a record arrives.`;
      return { code: "active-segment", explanation, command: planningCommand(job, "compact", "--include-active") };
    }
  }
}
