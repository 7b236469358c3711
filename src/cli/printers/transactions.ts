import type { OpenTransaction, TransactionsResult } from "../../index.js";
import { formatDuration, formatTime, plural, printable } from "../../text.js";
import { renderTable, wrap } from "../table.js";
import type { Terminal } from "../terminal.js";
import { nameOf } from "./words.js";

type PartitionTransactions = TransactionsResult["partitions"][number];

const HEADINGS = [">Producer", ">Epoch", ">Coordinator epoch", ">First offset", ">Age", "State"];

/** Why the age is not counted from the time of the records. */
const AGE_REMARKS: Partial<Record<OpenTransaction["startSource"], string>> = {
  marker: "Its records are dated earlier than a marker that comes before them, so its age is counted from that marker.",
  file: "Its records have no plausible timestamp, so its age is counted from the last change to their file.",
};

export function printTransactions(terminal: Terminal, { partitions, maxTimeoutMs, now }: TransactionsResult): void {
  for (const partition of partitions) {
    if (partition.transactions.length > 0 || partitions.length === 1) printPartition(terminal, partition);
  }
  const open = partitions.flatMap(({ transactions }) => transactions);
  const where = `in ${plural(partitions.length, "partition")}`;
  const overdue = open.filter(({ isOverdue }) => isOverdue).length || "none";
  const summary =
    open.length === 0
      ? `No open transaction ${where}.`
      : `${plural(open.length, "open transaction")} ${where}, ${overdue} older than transaction.max.timeout.ms ` +
        `(${formatDuration(maxTimeoutMs)}) at ${formatTime(now)}.`;
  terminal.out.line(wrap(summary));
}

function printPartition({ out, style }: Terminal, partition: PartitionTransactions): void {
  const { lastStableOffset, logEndOffset, transactions } = partition;
  out.line(style.strong(nameOf(partition)));
  out.line(`  Last stable offset ${lastStableOffset}, log end ${logEndOffset}\n`);
  if (transactions.length === 0) return;
  const stateOf = ({ isOverdue, isInDoubt, coordinator }: OpenTransaction) => {
    if (isInDoubt) return style.warning("in doubt");
    if (!isOverdue) return "open";
    return coordinator.verdict === "tracked" ? style.warning("overdue") : style.bad("hanging");
  };
  const rows = transactions.map((one) => [
    ...[one.producerId, one.producerEpoch, one.coordinatorEpoch, one.firstOffset].map(String),
    formatDuration(one.ageMs),
    stateOf(one),
  ]);
  out.line(`${renderTable(style, HEADINGS, rows).replace(/^/gm, "  ")}\n`);
  if (partition.topic === null && transactions.some(({ abortCommand }) => abortCommand !== null))
    out.line("  The directory's name gives no topic and partition: fill in TOPIC and N.\n");
  for (const transaction of transactions) {
    const remarks = explain(transaction);
    if (remarks.length === 0) continue;
    out.line(wrap(printable(`Producer ${transaction.producerId}: ${remarks.join(" ")}`), "  "));
    if (transaction.abortCommand !== null) out.line(`    ${style.command(transaction.abortCommand)}`);
    out.line();
  }
}

function explain(transaction: OpenTransaction): string[] {
  const { isOnlyInSnapshot, isOverdue, startSource, abortCommand } = transaction;
  if (transaction.isInDoubt)
    return ["Its marker may be in the damaged data, so it may have been committed or aborted."];
  return [
    isOnlyInSnapshot &&
      "Its records were deleted from the log, but the broker's producer state keeps it open, so it still blocks consumers.",
    AGE_REMARKS[startSource],
    isOverdue && explainCoordinator(transaction),
    abortCommand !== null && "To abort it on all replicas, with the broker running:",
  ].filter((remark) => typeof remark === "string");
}

function explainCoordinator({ coordinator: { verdict, transactionalId, status } }: OpenTransaction): string {
  const known = `The coordinator has "${transactionalId}" as ${status}`;
  switch (verdict) {
    case "tracked":
      return status === "PrepareCommit"
        ? `${known}. It is committed elsewhere, so do not abort it: the marker follows once the coordinator runs.`
        : `${known}, and should end it by itself once it runs.`;
    case "untracked":
      return `${known}, with nothing under way here, so nothing will commit or abort it.${
        status === "CompleteCommit" ? " If that was this transaction, aborting hides committed records." : ""
      }`;
    case "forgotten":
      return "No coordinator knows this producer, so nothing will commit or abort it.";
    case "not-at-hand":
      return "Its partition of __transaction_state is not here. Use --transaction-state to check against another broker's copy.";
  }
}
