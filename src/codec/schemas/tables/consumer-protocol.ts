/** What consumers put in the `subscription` and `assignment` of a classic group: an int16 version, then these fields. */
import { catchMalformed, MalformedError } from "../../../base/errors.js";
import { array, bytes, int32, nullable, type Struct, since, string, structs } from "../fields.js";
import { hasVersion, type Message, message, NEVER, readMessage } from "../records.js";
import { WireReader } from "../wire-reader.js";
import type { ConsumerOffsetsRecord } from "./consumer-offsets.js";

const topicPartitions = structs({ topic: string, partitions: array(int32) });
const versions = { latestVersion: 3, firstFlexibleVersion: NEVER };

export const CONSUMER_PROTOCOL_TYPES = {
  ConsumerProtocolSubscription: message(
    {
      topics: array(string),
      userData: nullable(bytes),
      ownedPartitions: since(1, topicPartitions),
      generationId: since(2, int32),
      rackId: since(3, nullable(string)),
    },
    versions,
  ),
  ConsumerProtocolAssignment: message({ assignedPartitions: topicPartitions, userData: nullable(bytes) }, versions),
};

/** The broker never looks inside a blob, so one that does not parse is no damage: it stays as bytes. */
function expand<T extends Struct>(blob: Uint8Array, type: Message<T>): T | Uint8Array {
  const expanded = catchMalformed(() => {
    const reader = new WireReader(blob, "value");
    const version = reader.int16();
    return hasVersion(type, version) ? readMessage(reader, type, version) : blob;
  });
  return expanded instanceof MalformedError ? blob : expanded;
}

/** In a classic group of consumers, decodes each member's blobs. Other records pass unchanged. */
export function expandConsumerProtocol(record: ConsumerOffsetsRecord) {
  if (record.type !== "GroupMetadata" || record.value?.protocolType !== "consumer") return record;
  const members = record.value.members.map((member) => ({
    ...member,
    subscription: expand(member.subscription, CONSUMER_PROTOCOL_TYPES.ConsumerProtocolSubscription),
    assignment: expand(member.assignment, CONSUMER_PROTOCOL_TYPES.ConsumerProtocolAssignment),
  }));
  return { ...record, value: { ...record.value, members } };
}
