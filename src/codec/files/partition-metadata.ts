/** `partition.metadata` (2.8 and later): the lines `version: 0` and `topic_id: <16 bytes in URL-safe base64>`. */
import { MalformedError } from "../../base/errors.js";
import { excerpt, linesOf } from "./text.js";

/** What a `partition.metadata` holds. */
export interface PartitionMetadata {
  readonly topicId: string;
}

const NO_TOPIC_ID = "A".repeat(22);

/** Reads a `partition.metadata`. */
export function decodePartitionMetadata(bytes: Uint8Array): PartitionMetadata {
  const [version = "", id = ""] = linesOf(bytes);
  if (!/^version:\s+0$/.test(version))
    throw new MalformedError(`line 1 should be "version: 0", but is ${excerpt(version)}`);
  const topicId = /^topic_id:\s+([\w-]{22})$/.exec(id)?.[1];
  if (topicId === undefined || topicId === NO_TOPIC_ID) {
    throw new MalformedError(`line 2 should be "topic_id: " and a topic id, but is ${excerpt(id)}`);
  }
  return { topicId };
}

/** The bytes of a `partition.metadata`. */
export const encodePartitionMetadata = ({ topicId }: PartitionMetadata): Buffer =>
  Buffer.from(`version: 0\ntopic_id: ${topicId}`);
