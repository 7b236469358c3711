import { type Int64, toInt64 } from "../base/int64.js";
import { firstWhere } from "../base/search.js";
import type { AbortedTransaction } from "../codec/index/txn-index.js";

/**
 * What a partition's transaction indexes say was aborted. For every batch with records, that is what the markers say if
 * `Transactions.compareWithIndex` finds no fault in the same entries. Until then it is a guess.
 */
export class IndexedAborts {
  private readonly byProducer = new Map<Int64, AbortedTransaction[]>();

  constructor(entries: readonly AbortedTransaction[]) {
    // Of two entries for one marker, only the later counts, as in `compareWithIndex`.
    const byMarker = new Map(entries.map((entry) => [entry.lastOffset, entry]));
    for (const entry of [...byMarker.values()].sort((a, b) => a.lastOffset - b.lastOffset)) {
      const producerId = toInt64(entry.producerId);
      const earlier = this.byProducer.get(producerId);
      if (earlier) earlier.push(entry);
      else this.byProducer.set(producerId, [entry]);
    }
  }

  /** Whether this producer's transactional batch that ends at `offset` was aborted. */
  isAborted(producerId: Int64, offset: number): boolean {
    const aborts = this.byProducer.get(producerId) ?? [];
    const abort = aborts[firstWhere(aborts.length, (slot) => aborts[slot].lastOffset >= offset)];
    return abort !== undefined && offset >= abort.firstOffset;
  }
}
