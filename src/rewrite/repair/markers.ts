/** What lost bytes mean for transactions. Markers decide them, so one that has lost its marker ends as its producer's next. */

import { formatCount } from "../../base/human.js";
import type { AbortedTransaction } from "../../codec/index/txn-index.js";
import { readTxnIndex } from "../../inspect/verify/producers.js";
import type { Context } from "../../io/context.js";
import type { Log } from "../../log/log.js";
import type { Transactions } from "../../log/transactions.js";
import type { Loss, RepairRemarks, TransactionInDoubt } from "./details.js";
import { deriveAborts } from "./indexes.js";

const TRANSACTIONS_NAMED = 10;

/** Reads the markers of the `repaired` partition, settles which losses may hold one, and returns the aborts that are left. */
export async function weighLosses(
  context: Context,
  original: Log,
  repaired: Log,
  remarks: RepairRemarks,
): Promise<AbortedTransaction[]> {
  const witnessed = original.segments.flatMap((segment) => readTxnIndex(context, segment, []));
  const pending = remarks.losses.filter((loss) => loss.mayHoldMarker).sort((a, b) => b.firstOffset - a.firstOffset);
  const inDoubt = new Map<number, TransactionInDoubt>();
  let hasTransactions = witnessed.length > 0;
  const passLossesBelow = (offset: number, transactions: Transactions) => {
    for (let loss = pending.at(-1); loss && loss.firstOffset <= offset; loss = pending.at(-1)) {
      const { firstOffset: from, lastOffset: to } = loss;
      pending.pop();
      const lostAborts = witnessed.filter(({ lastOffset }) => lastOffset >= from && lastOffset <= (to ?? lastOffset));
      for (const { producerId: id, firstOffset, lastOffset } of transactions.openTransactions()) {
        const producerId = BigInt(id);
        const wasAborted = lostAborts.some(
          (abort) => abort.producerId === producerId && abort.firstOffset <= lastOffset,
        );
        if (!inDoubt.get(firstOffset)?.wasAborted)
          inDoubt.set(firstOffset, { producerId, firstOffset, lastOffset, wasAborted });
      }
    }
  };
  const aborts = await deriveAborts(repaired, (batch, transactions) => {
    hasTransactions ||= batch?.isTransactional === true;
    passLossesBelow(batch?.baseOffset ?? Number.POSITIVE_INFINITY, transactions);
  });
  if (!hasTransactions) remarks.losses = remarks.losses.map((loss): Loss => ({ ...loss, mayHoldMarker: false }));
  remarks.transactionsInDoubt = [...inDoubt.values()];
  remarks.warnings.push(...warningsAbout(remarks));
  return aborts;
}

function warningsAbout({ losses, transactionsInDoubt }: RepairRemarks): string[] {
  if (!losses.some((loss) => loss.mayHoldMarker)) return [];
  if (transactionsInDoubt.length === 0)
    return ["A transaction marker may be among what is lost, but no remaining record was waiting for one there."];
  const unnamed = transactionsInDoubt.length - TRANSACTIONS_NAMED;
  return [
    "A transaction marker may be among what is lost. A transaction that has lost its marker ends as its producer's next " +
      "one does. If there is none it stays open, and blocks read_committed consumers until it is aborted.",
    ...transactionsInDoubt.slice(0, TRANSACTIONS_NAMED).map(({ producerId, firstOffset, lastOffset, wasAborted }) => {
      const subject = `The transaction of producer ${producerId} at offsets ${firstOffset} to ${lastOffset}`;
      return wasAborted
        ? `${subject} was aborted, and its marker is lost. To keep its records from consumers, remove them with \`kseg erase\`.`
        : `${subject} may have lost its marker.`;
    }),
    ...(unnamed > 0 ? [`${formatCount(unnamed)} more may have lost theirs. The report's details list them.`] : []),
  ];
}
