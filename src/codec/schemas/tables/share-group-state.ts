/** `__share_group_state`: which records of a partition a share group has had delivered. */
import { int8, int16, int32, int64, string, structs, tagged, uuid } from "../fields.js";
import { keyedDecoder, keyedRecord } from "../records.js";

const key = { groupId: string, topicId: uuid, partition: int32 };
const progress = { leaderEpoch: int32, startOffset: int64, deliveryCompleteCount: tagged(0, int32, -1) };
const stateBatches = structs({ firstOffset: int64, lastOffset: int64, deliveryState: int8, deliveryCount: int16 });

export const SHARE_GROUP_STATE_TYPES = {
  ShareSnapshot: keyedRecord(0, key, {
    snapshotEpoch: int32,
    stateEpoch: int32,
    ...progress,
    createTimestamp: int64,
    writeTimestamp: int64,
    stateBatches,
  }),
  ShareUpdate: keyedRecord(1, key, { snapshotEpoch: int32, ...progress, stateBatches }),
};

export const decodeShareGroupStateRecord = keyedDecoder(SHARE_GROUP_STATE_TYPES);
