/** Which index files to rebuild, and the steps that do it. */

import { basename } from "node:path";
import type { BatchView } from "../../codec/batch/view.js";
import { offsetFileName, parseOffsetFileName } from "../../codec/files/names.js";
import type { AbortedTransaction } from "../../codec/index/txn-index.js";
import type { FindingCode } from "../../inspect/verify/catalogue.js";
import type { Finding } from "../../inspect/verify/findings.js";
import { kindOf } from "../../inspect/verify/findings.js";
import type { Log } from "../../log/log.js";
import { abortsWithin, INDEX_PARTS, type IndexPart, type Segment } from "../../log/segment.js";
import { Transactions } from "../../log/transactions.js";
import type { Step } from "../engine/plan.js";

export const baseOffsetOf = (file: string): number | undefined => parseOffsetFileName(basename(file))?.offset;

/** An index over such offsets would send readers astray. */
const UNINDEXABLE: readonly FindingCode[] = ["offsets-out-of-order", "offset-overflow"];

/** Until the loss has been dealt with, the old index is its only evidence. */
export const isShownOnlyByIndex = (finding: Finding): boolean => kindOf(finding) === "torn-tail/indexed";

export class IndexRebuild {
  private readonly parts = new Map<number | undefined, Set<IndexPart>>();
  private readonly unindexable: Set<number | undefined>;

  /** `logFindings` are those that will still hold when the indexes are built. */
  constructor(logFindings: readonly Finding[]) {
    const blocking = logFindings.filter((one) => UNINDEXABLE.includes(one.code) || isShownOnlyByIndex(one));
    this.unindexable = new Set(blocking.map(({ file }) => baseOffsetOf(file)));
  }

  /** Tells whether it can be done. */
  add(baseOffset: number | undefined, part: IndexPart): boolean {
    if (part !== "txnindex" && this.unindexable.has(baseOffset)) return false;
    this.parts.set(baseOffset, (this.parts.get(baseOffset) ?? new Set<IndexPart>()).add(part));
    return true;
  }

  addFile(file: string): boolean {
    const part = INDEX_PARTS.find((one) => one === parseOffsetFileName(basename(file))?.part);
    return part !== undefined && this.add(baseOffsetOf(file), part);
  }

  get needsAborts(): boolean {
    return [...this.parts.values()].some((parts) => parts.has("txnindex"));
  }

  /** `aborts` are those of the whole partition. */
  plan(segments: readonly Segment[], aborts: readonly AbortedTransaction[]): { steps: Step[]; names: string[] } {
    const steps: Step[] = [];
    const names: string[] = [];
    for (const segment of segments) {
      const wanted = new Set(this.parts.get(segment.baseOffset));
      // A missing offset index makes a broker rebuild the time index too, so verify does not mention a missing one.
      if (wanted.has("index") && !(segment.indexes.index && segment.indexes.timeindex)) wanted.add("timeindex");
      const aborted = wanted.has("txnindex") ? abortsWithin(segment, aborts) : undefined;
      if (aborted?.length === 0 && segment.indexes.txnindex === undefined) wanted.delete("txnindex");
      if (wanted.size === 0) continue;
      const parts = (["timeindex", "index"] as const).filter((part) => wanted.has(part));
      steps.push({ kind: "reindex", segment, parts, aborted, skipsDamage: true });
      for (const part of INDEX_PARTS) if (wanted.has(part)) names.push(offsetFileName(segment.baseOffset, part));
    }
    return { steps, names };
  }
}

/** By the markers that can be read. `watch` sees the ledger before each batch, and once more at the end. */
export async function deriveAborts(
  log: Log,
  watch?: (next: BatchView | undefined, transactions: Transactions) => void,
): Promise<AbortedTransaction[]> {
  log.startPhase("reading markers");
  const transactions = new Transactions(log);
  // Verify has reported the damage.
  await log.batches({}, "skip").each((batch) => {
    watch?.(batch, transactions);
    transactions.visit(batch);
  });
  watch?.(undefined, transactions);
  // Where segments overlap, the markers do not come in order.
  return transactions.deriveIndexEntries().sort((a, b) => a.lastOffset - b.lastOffset);
}

export const ABORTS_IN_DOUBT =
  "A transaction index is rebuilt from a damaged log. If a marker is in the damaged data, its transaction gets the wrong outcome.";
