/** `__transaction_state`: the coordinator's view of each transactional id. */
import { array, int8, int16, int32, int64, nullable, since, string, structs, tagged } from "../fields.js";
import { keyedDecoder, keyedRecord } from "../records.js";

export const TRANSACTION_STATE_TYPES = {
  TransactionLog: keyedRecord(
    0,
    { transactionalId: string },
    {
      producerId: int64,
      previousProducerId: since(1, tagged(0, int64, -1n)),
      nextProducerId: since(1, tagged(1, int64, -1n)),
      producerEpoch: int16,
      nextProducerEpoch: since(1, tagged(3, int16, -1)),
      transactionTimeoutMs: int32,
      transactionStatus: int8,
      transactionPartitions: nullable(structs({ topic: string, partitionIds: array(int32) })),
      transactionLastUpdateTimestampMs: int64,
      transactionStartTimestampMs: int64,
      clientTransactionVersion: since(1, tagged(2, int16, 0)),
    },
    { latestVersion: 1, firstFlexibleVersion: 1 },
  ),
};

export const decodeTransactionStateRecord = keyedDecoder(TRANSACTION_STATE_TYPES);
export type TransactionStateRecord = ReturnType<typeof decodeTransactionStateRecord>;

const STATUS_NAMES = [
  "Empty",
  "Ongoing",
  "PrepareCommit",
  "PrepareAbort",
  "CompleteCommit",
  "CompleteAbort",
  "Dead",
  "PrepareEpochFence",
];

/** Kafka's name for a `transactionStatus`, or its digits if it has none. */
export const transactionStatusName = (status: number): string => STATUS_NAMES[status] ?? String(status);

/** Puts the name of the status in place of its number. */
export function nameTransactionStatus(record: TransactionStateRecord) {
  if (record.type === "unknown" || record.value === null) return record;
  const transactionStatus = transactionStatusName(record.value.transactionStatus);
  return { ...record, value: { ...record.value, transactionStatus } };
}
