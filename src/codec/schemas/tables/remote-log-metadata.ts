/** `__remote_log_metadata`: the segments that tiered storage holds. */
import { bool, bytes, int8, int32, int64, nullable, string, struct, structs, tagged, uuid } from "../fields.js";
import { framedDecoder, record } from "../records.js";

const topicIdPartition = struct({ name: string, id: uuid, partition: int32 });
const remoteLogSegmentId = struct({ topicIdPartition, id: uuid });

const segment = {
  startOffset: int64,
  endOffset: int64,
  brokerId: int32,
  maxTimestampMs: int64,
  eventTimestampMs: int64,
  segmentLeaderEpochs: structs({ leaderEpoch: int32, offset: int64 }),
  segmentSizeInBytes: int32,
  customMetadata: nullable(bytes),
  remoteLogSegmentState: int8,
  txnIndexEmpty: tagged(0, bool, false),
};

export const REMOTE_LOG_METADATA_TYPES = {
  RemoteLogSegmentMetadataRecord: record(0, { remoteLogSegmentId, ...segment }),
  RemoteLogSegmentMetadataUpdateRecord: record(1, {
    remoteLogSegmentId,
    brokerId: int32,
    eventTimestampMs: int64,
    customMetadata: nullable(bytes),
    remoteLogSegmentState: int8,
  }),
  RemotePartitionDeleteMetadataRecord: record(2, {
    topicIdPartition,
    brokerId: int32,
    eventTimestampMs: int64,
    remotePartitionDeleteState: int8,
  }),
  RemoteLogSegmentMetadataSnapshotRecord: record(3, { segmentId: uuid, ...segment }),
};

export const decodeRemoteLogMetadataRecord = framedDecoder(REMOTE_LOG_METADATA_TYPES);
export type RemoteLogMetadataRecord = ReturnType<typeof decodeRemoteLogMetadataRecord>;
