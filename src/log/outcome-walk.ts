/** The walk for those who read all records and have to know which count. */

import { DAMAGE_REMEDY, describeError, locate, MalformedError } from "../base/errors.js";
import type { BatchView } from "../codec/batch/view.js";
import { type AheadJob, WorkAhead } from "./ahead.js";
import type { Problems } from "./damage.js";
import type { Log, LogRange } from "./log.js";
import { isTransactionData, OutcomeReader } from "./outcomes.js";
import type { Outcome, Transactions } from "./transactions.js";

/** How other threads stand in for a visitor, for committed batches. */
interface SharedVisit<Common> extends AheadJob<Common, null> {
  /** Gets their output for some batches, in place of the visitor. Valid during the call. */
  take(bytes: Buffer): void;
}

/**
 * Gives each batch with the outcome of its transaction, which is `committed` for all but transactional data. Damage, records
 * that `visit` cannot decode and outcomes in doubt go to `problems`. A log without transactions is read only once.
 */
export async function eachWithOutcome<Common extends object>(
  log: Log,
  range: LogRange,
  problems: Problems,
  visit: (batch: BatchView, outcome: Outcome) => void,
  shared?: SharedVisit<Common>,
): Promise<void> {
  const walk = log.batches(range, problems);
  const reader = new OutcomeReader(log);
  const outcomeOf = reportingDoubts(problems);
  const ahead = shared && log.context.threads > 1 ? new WorkAhead(log.context, walk, shared) : undefined;
  let isWaiting = false;
  const run = (): void => {
    while (isWaiting || walk.next()) {
      const { batch, segment } = walk;
      isWaiting = ahead?.isBehind || (isTransactionData(batch) && !reader.knows(segment, batch));
      if (isWaiting) return;
      try {
        const outcome = outcomeOf(reader.transactions, batch);
        const done = outcome === "committed" ? ahead?.run : undefined;
        if (ahead && done) shared?.take(ahead.take(done));
        else visit(batch, outcome);
      } catch (error) {
        if (!(error instanceof MalformedError)) throw error;
        problems.add(locate(error, segment.path, batch.position));
      }
    }
  };
  try {
    while (await walk.more()) {
      for (run(); isWaiting; run())
        await (ahead?.isBehind ? ahead.fetch() : reader.lookAhead(walk.segment, walk.batch));
    }
  } finally {
    walk.close();
    await ahead?.close();
  }
}

/** Tells any batch's outcome, and adds to `problems` each place where a marker that it needs may be lost. */
export function reportingDoubts(problems: Problems): (transactions: Transactions, batch: BatchView) => Outcome {
  const reported = new Set<string>();
  return (transactions, batch) => {
    if (!isTransactionData(batch)) return "committed";
    const outcome = transactions.outcomeOf(batch);
    const doubt = outcome === "in-doubt" ? transactions.doubtAbout(batch.producerId, batch.baseOffset) : undefined;
    if (doubt && !reported.has(describeError(doubt))) {
      reported.add(describeError(doubt));
      const problem = "a marker may be lost here, so the transactions open at this point are in doubt";
      problems.add(new MalformedError(problem, { file: doubt.file, position: doubt.position, remedy: DAMAGE_REMEDY }));
    }
    return outcome;
  };
}
