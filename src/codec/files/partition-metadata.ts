/** `partition.metadata` (2.8 and later): the lines `version: 0` and `topic_id: <16 bytes in URL-safe base64>`. */

import { MalformedError } from "../../base/errors.js";
import { checkValue } from "../field-checks.js";
import { excerpt, linesOf } from "./text.js";

/** What a `partition.metadata` holds. */
export interface PartitionMetadata {
  readonly topicId: string;
}

/** Sixteen zero bytes stand for no id. */
const isTopicId = (id: unknown): id is string => typeof id === "string" && /^(?!A{22})[\w-]{22}$/.test(id);

/** Reads a `partition.metadata`. */
export function decodePartitionMetadata(bytes: Uint8Array): PartitionMetadata {
  const [version = "", id = ""] = linesOf(bytes);
  if (!/^version:\s+0$/.test(version))
    throw new MalformedError(`line 1 should be "version: 0", but is ${excerpt(version)}`);
  const topicId = /^topic_id:\s+(.*)$/.exec(id)?.[1];
  if (isTopicId(topicId)) return { topicId };
  throw new MalformedError(`line 2 should be "topic_id: " and a topic id, but is ${excerpt(id)}`);
}

/** The bytes of a `partition.metadata`. */
export const encodePartitionMetadata: ({ topicId }: PartitionMetadata) => Buffer = (metadata) => {
  checkValue.object("metadata", metadata);
  const { topicId } = metadata;
  if (!isTopicId(topicId)) checkValue.refuse("topicId", "22 characters of URL-safe base64, not all zero", topicId);
  return Buffer.from(`version: 0\ntopic_id: ${topicId}`);
};
