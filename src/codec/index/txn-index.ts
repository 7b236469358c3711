/**
 * Transaction index (`.txnindex`): one entry for each ABORT marker in the segment, with no header or checksum.
 *
 *    0  int16  version (0)
 *    2  int64  producerId
 *   10  int64  firstOffset
 *   18  int64  lastOffset
 *   26  int64  lastStableOffset
 */

import { ByteBuilder, dataViewOf } from "../../base/bytes.js";
import { MalformedError } from "../../base/errors.js";
import { readOffset } from "../../base/int64.js";
import { checkValue } from "../field-checks.js";

export const TXN_INDEX_ENTRY_BYTES = 34;

/** An entry of a `.txnindex`. */
export interface AbortedTransaction {
  readonly producerId: bigint;
  /** Where it began, possibly in an earlier or deleted segment. */
  readonly firstOffset: number;
  /** The offset of its marker. */
  readonly lastOffset: number;
  /** The first offset of the oldest other transaction open at the marker, or else the offset after the marker. */
  readonly lastStableOffset: number;
}

/** Like a broker, it ignores a last entry that is cut short. */
export function decodeTxnIndex(bytes: Uint8Array): AbortedTransaction[] {
  const view = dataViewOf(checkValue.bytes(bytes));
  const entries: AbortedTransaction[] = [];
  for (let at = 0; at + TXN_INDEX_ENTRY_BYTES <= bytes.length; at += TXN_INDEX_ENTRY_BYTES) {
    const version = view.getInt16(at);
    if (version !== 0) throw new MalformedError(`the entry has the unknown version ${version}`, { position: at });
    entries.push({
      producerId: view.getBigInt64(at + 2),
      firstOffset: readOffset(view, at + 10),
      lastOffset: readOffset(view, at + 18),
      lastStableOffset: readOffset(view, at + 26),
    });
  }
  return entries;
}

/** The bytes of a `.txnindex`. The entries must be in the order of their markers. */
export function encodeTxnIndex(entries: readonly AbortedTransaction[]): Buffer {
  let marker = -1;
  for (const [i, entry] of checkValue.objects("entries", entries).entries()) {
    checkValue.int64(`entries[${i}].producerId`, entry.producerId, 0);
    marker = checkValue.integer(`entries[${i}].lastOffset`, entry.lastOffset, marker + 1);
    checkValue.integer(`entries[${i}].firstOffset`, entry.firstOffset, 0, marker);
    // A higher one would end a broker's search before the entries that follow.
    checkValue.integer(`entries[${i}].lastStableOffset`, entry.lastStableOffset, 0, marker + 1);
  }
  return txnIndexBytes(entries);
}

/** Unchecked, for a rewrite that carries entries over as it found them. */
export function txnIndexBytes(entries: readonly AbortedTransaction[]): Buffer {
  const output = new ByteBuilder(entries.length * TXN_INDEX_ENTRY_BYTES);
  for (const entry of entries) {
    output.int16(0);
    output.int64(entry.producerId);
    output.int64(entry.firstOffset);
    output.int64(entry.lastOffset);
    output.int64(entry.lastStableOffset);
  }
  return output.borrow();
}
