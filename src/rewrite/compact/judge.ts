/**
 * Decides what compaction removes, in one pass over the log. How far to clean and what was aborted are known only at the end of
 * a survey, so the pass predicts both from the indexes and the producers' state. Its verdict counts only if the survey, which
 * it makes on the way, confirms both.
 */
import { refusal } from "../../base/errors.js";
import { shellPath } from "../../base/shell.js";
import type { AbortedTransaction } from "../../codec/index/txn-index.js";
import { type CleaningPolicy, type CleaningVerdict, findRemovable } from "../../inspect/cleaning/pass.js";
import { IndexedAborts } from "../../log/indexed-aborts.js";
import type { Log } from "../../log/log.js";
import { findSegment, readAbortedTransactions, type Segment } from "../../log/segment.js";
import { type LogSurvey, Surveyor } from "../../log/survey.js";
import { type CleanableRange, findCleanableRange } from "../../rules/cleanable-range.js";

export interface CleaningTerms extends Omit<CleaningPolicy, "firstDirtyOffset"> {
  readonly claimedHighWatermark: number;
  readonly minCompactionLagMs: number;
  readonly includesActive: boolean;
}

export interface Judgement {
  readonly survey: LogSurvey;
  /** Each segment's transaction index. */
  readonly aborted: ReadonlyMap<Segment, AbortedTransaction[]>;
  readonly range: CleanableRange;
  readonly cleanable: readonly Segment[];
  readonly policy: CleaningPolicy;
  readonly verdict: CleaningVerdict;
}

export async function judgeLog(log: Log, terms: CleaningTerms): Promise<Judgement> {
  const segmentsIn = ({ endOffset }: CleanableRange) => log.segments.filter(({ baseOffset }) => baseOffset < endOffset);
  const surveyor = await Surveyor.begin(log, terms.claimedHighWatermark);
  const { bounds, producers } = surveyor;
  const aborted = new Map(log.segments.map((segment) => [segment, readAbortedTransactions(log.context, segment)]));
  const entries = [...aborted.values()].flat();
  const policy = { ...terms, firstDirtyOffset: bounds.firstDirtyOffset };

  const predicted = segmentsIn(findCleanableRange({ ...bounds, segments: predictTimes(log) }, terms));
  const facts = { ...bounds, producers, transactions: new IndexedAborts(entries) };
  log.startPhase("reading keys");
  let verdict = await findRemovable(log, facts, predicted, policy, surveyor);
  const survey = await surveyor.finish(predicted.length);

  requireAgreement(log, survey, entries);
  const range = findCleanableRange(survey, terms);
  const cleanable = segmentsIn(range);
  if (cleanable.length !== predicted.length) {
    log.startPhase("reading keys again", cleanable);
    verdict = await findRemovable(log, survey, cleanable, policy);
  }
  return { survey, aborted, range, cleanable, policy, verdict };
}

/** Few times are asked for, and none unless a lag is set. */
const predictTimes = (log: Log) =>
  log.segments.map((segment) => ({
    segment,
    get largestTime() {
      return log.likelyLargestTime(segment);
    },
  }));

/** Going by either one alone could hide committed records or bring aborted ones out. */
function requireAgreement(log: Log, { transactions }: LogSurvey, entries: AbortedTransaction[]): void {
  const [disagreement] = transactions.compareWithIndex(entries);
  if (!disagreement) return;
  const segment = log.segments[Math.max(findSegment(log.segments, disagreement.offset), 0)];
  throw refusal({
    code: "txn-index-disagrees",
    file: segment.indexes.txnindex ?? segment.path,
    problem: disagreement.problem,
    remedy: `rebuild the index with \`kseg reindex ${shellPath(log.directory)}\``,
  });
}
