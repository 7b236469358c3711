/**
 * Producer snapshot (`.snapshot`): the state of all producers after the offsets below the one in its name.
 *
 *    0  int16   version (1)
 *    2  uint32  CRC-32C from byte 6 on
 *    6  int32   count
 *   10  entries of 46 bytes: int64 producerId, int16 epoch, int32 lastSequence, int64 lastOffset, int32 offsetDelta,
 *       int64 timestamp, int32 coordinatorEpoch, int64 currentTxnFirstOffset
 */

import { ByteBuilder, dataViewOf, MAX_INT32 } from "../../base/bytes.js";
import { MalformedError } from "../../base/errors.js";
import { type Int64, readOffset } from "../../base/int64.js";
import { NONE } from "../batch/layout.js";
import { crc32c } from "../crc.js";
import { checkValue } from "../field-checks.js";

const VERSION = 1;
const CRC_AT = 2;
const COUNT_AT = 6;
const HEADER_BYTES = 10;
const ENTRY_BYTES = 46;

/** One producer's state in a `.snapshot`. */
export interface ProducerEntry {
  readonly producerId: bigint;
  readonly producerEpoch: number;
  /** Of its newest data batch in this epoch; -1 if there is none. */
  readonly lastSequence: number;
  readonly lastOffset: number;
  /** That batch's last offset minus its base offset. */
  readonly offsetDelta: number;
  readonly timestamp: bigint;
  readonly coordinatorEpoch: number;
  /** -1 unless a transaction is open. */
  readonly currentTxnFirstOffset: number;
}

/** Reads a `.snapshot`, and checks its CRC. */
export function decodeProducerSnapshot(bytes: Uint8Array): ProducerEntry[] {
  checkValue.bytes(bytes);
  if (bytes.length < HEADER_BYTES) throw new MalformedError(`${bytes.length} bytes are too few for a snapshot`);
  const view = dataViewOf(bytes);
  const version = view.getInt16(0);
  if (version !== VERSION) throw new MalformedError(`the snapshot has the unknown version ${version}`, { position: 0 });
  if (view.getUint32(CRC_AT) !== crc32c(bytes, view, COUNT_AT, bytes.length)) {
    throw new MalformedError("the snapshot fails its CRC", { position: CRC_AT });
  }
  const count = view.getInt32(COUNT_AT);
  if (count < 0 || HEADER_BYTES + count * ENTRY_BYTES > bytes.length) {
    throw new MalformedError(`${count} producers do not fit in ${bytes.length} bytes`, { position: COUNT_AT });
  }
  return Array.from({ length: count }, (_, i) => {
    const at = HEADER_BYTES + i * ENTRY_BYTES;
    return {
      producerId: view.getBigInt64(at),
      producerEpoch: view.getInt16(at + 8),
      lastSequence: view.getInt32(at + 10),
      lastOffset: readOffset(view, at + 14),
      offsetDelta: view.getInt32(at + 22),
      timestamp: view.getBigInt64(at + 26),
      coordinatorEpoch: view.getInt32(at + 34),
      currentTxnFirstOffset: readOffset(view, at + 38),
    };
  });
}

/** The bytes of a `.snapshot`. Each producer may have one entry. */
export function encodeProducerSnapshot(producers: readonly ProducerEntry[]): Buffer {
  const output = new ByteBuilder(HEADER_BYTES + checkValue.objects("producers", producers).length * ENTRY_BYTES);
  output.int16(VERSION);
  output.claim(4);
  output.int32(producers.length);
  const seen = new Set<Int64>();
  for (const [i, producer] of producers.entries()) {
    const at = `producers[${i}]`;
    const producerId = checkValue.int64(`${at}.producerId`, producer.producerId, 0);
    checkValue.that(!seen.has(producerId), `\`producers\` lists producer ${producerId} twice`);
    seen.add(producerId);
    output.int64(producerId);
    output.int16(checkValue.int16(`${at}.producerEpoch`, producer.producerEpoch));
    output.int32(checkValue.int32(`${at}.lastSequence`, producer.lastSequence));
    output.int64(checkValue.integer(`${at}.lastOffset`, producer.lastOffset, NONE));
    output.int32(checkValue.integer(`${at}.offsetDelta`, producer.offsetDelta, 0, MAX_INT32));
    output.int64(checkValue.int64(`${at}.timestamp`, producer.timestamp));
    output.int32(checkValue.int32(`${at}.coordinatorEpoch`, producer.coordinatorEpoch));
    output.int64(checkValue.integer(`${at}.currentTxnFirstOffset`, producer.currentTxnFirstOffset, NONE));
  }
  output.view.setUint32(CRC_AT, crc32c(output.bytes, output.view, COUNT_AT, output.length));
  return output.borrow();
}
