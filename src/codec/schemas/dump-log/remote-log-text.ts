/** Remote log metadata in the form that `toString` gives Kafka's objects. */
import type { RemoteLogMetadataRecord } from "../tables/remote-log-metadata.js";

type KnownRecord = Exclude<RemoteLogMetadataRecord, { type: "unknown" }>;
type Segment = Extract<KnownRecord, { type: "RemoteLogSegmentMetadataRecord" }>["value"];
type SegmentId = Segment["remoteLogSegmentId"];

const SEGMENT_STATES = [
  "COPY_SEGMENT_STARTED",
  "COPY_SEGMENT_FINISHED",
  "DELETE_SEGMENT_STARTED",
  "DELETE_SEGMENT_FINISHED",
];
const PARTITION_STATES = ["DELETE_PARTITION_MARKED", "DELETE_PARTITION_STARTED", "DELETE_PARTITION_FINISHED"];

function objectText(className: string, fields: Record<string, string | number | bigint | boolean>): string {
  const pairs = Object.entries(fields).map(([name, value]) => `${name}=${value}`);
  return `${className}{${pairs.join(", ")}}`;
}

const partitionText = ({ id, name, partition }: SegmentId["topicIdPartition"]): string => `${id}:${name}-${partition}`;

const segmentIdText = ({ topicIdPartition, id }: SegmentId): string =>
  objectText("RemoteLogSegmentId", { topicIdPartition: partitionText(topicIdPartition), id });

/** A sorted map, in which the last entry for an epoch wins. */
function epochsText(entries: Segment["segmentLeaderEpochs"]): string {
  const offsets = new Map(entries.map(({ leaderEpoch, offset }) => [leaderEpoch, offset]));
  const pairs = [...offsets].sort(([a], [b]) => a - b).map(([epoch, offset]) => `${epoch}=${offset}`);
  return `{${pairs.join(", ")}}`;
}

const statusFields = ({
  customMetadata,
  remoteLogSegmentState,
}: Pick<Segment, "customMetadata" | "remoteLogSegmentState">) => ({
  customMetadata:
    customMetadata === null ? "Optional.empty" : `Optional[CustomMetadata{${customMetadata.length} bytes}]`,
  state: SEGMENT_STATES[remoteLogSegmentState] ?? remoteLogSegmentState,
});

const contentFields = (segment: Omit<Segment, "remoteLogSegmentId">) => ({
  segmentLeaderEpochs: epochsText(segment.segmentLeaderEpochs),
  segmentSizeInBytes: segment.segmentSizeInBytes,
  ...statusFields(segment),
  txnIdxEmpty: segment.txnIndexEmpty ?? false,
});

export function remoteLogText({ type, value }: KnownRecord): string {
  const { brokerId, eventTimestampMs } = value;
  switch (type) {
    case "RemoteLogSegmentMetadataRecord":
      return objectText("RemoteLogSegmentMetadata", {
        remoteLogSegmentId: segmentIdText(value.remoteLogSegmentId),
        startOffset: value.startOffset,
        endOffset: value.endOffset,
        brokerId,
        maxTimestampMs: value.maxTimestampMs,
        eventTimestampMs,
        ...contentFields(value),
      });
    case "RemoteLogSegmentMetadataUpdateRecord":
      return objectText("RemoteLogSegmentMetadataUpdate", {
        remoteLogSegmentId: segmentIdText(value.remoteLogSegmentId),
        ...statusFields(value),
        eventTimestampMs,
        brokerId,
      });
    case "RemotePartitionDeleteMetadataRecord":
      return objectText("RemotePartitionDeleteMetadata", {
        topicPartition: partitionText(value.topicIdPartition),
        state: PARTITION_STATES[value.remotePartitionDeleteState] ?? value.remotePartitionDeleteState,
        eventTimestampMs,
        brokerId,
      });
    case "RemoteLogSegmentMetadataSnapshotRecord":
      return objectText("RemoteLogSegmentMetadataSnapshot", {
        segmentId: value.segmentId,
        startOffset: value.startOffset,
        endOffset: value.endOffset,
        maxTimestampMs: value.maxTimestampMs,
        ...contentFields(value),
      });
  }
}
