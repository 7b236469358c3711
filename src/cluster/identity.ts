/** `meta.properties`: which node of which cluster a directory belongs to. */
import { MalformedError } from "../base/errors.js";
import { decodeProperties } from "../codec/files/properties.js";
import { excerpt, hasByteOrderMark } from "../codec/files/text.js";

export interface NodeMode {
  readonly kind: "kraft" | "zookeeper" | "unknown";
  /** How that is known, or why it is not. */
  readonly reason: string;
}

export interface DirectoryIdentity {
  /** Only KRaft writes 1. A 0 proves nothing, since a broker that was migrated to KRaft can keep it. */
  readonly version: 0 | 1;
  readonly nodeId: number;
  /** Absent before Kafka 2.4. */
  readonly clusterId?: string;
  /** Absent before Kafka 3.7. */
  readonly directoryId?: string;
}

export function decodeIdentity(bytes: Buffer): DirectoryIdentity {
  // Java takes the mark for part of the first line, which as written by a broker is a comment.
  const properties = decodeProperties(bytes);
  const version = properties.get("version") ?? "0";
  if (version !== "0" && version !== "1") throw new MalformedError(`version is ${excerpt(version)}, not 0 or 1`);
  const idName = version === "1" ? "node.id" : "broker.id";
  const nodeId = properties.get(idName);
  if (nodeId === undefined) {
    throw new MalformedError(
      `it has no ${idName}${hasByteOrderMark(bytes) ? ", and its byte order mark hides its first line" : ""}`,
    );
  }
  if (!/^[-+]?\d{1,10}$/.test(nodeId)) throw new MalformedError(`${idName} is ${excerpt(nodeId)}, not a number`);
  const clusterId = properties.get("cluster.id");
  if (version === "1" && clusterId === undefined) throw new MalformedError("it has no cluster.id");
  const directoryId = properties.get("directory.id");
  if (directoryId !== undefined && !/^[\w-]{22}(==)?$/.test(directoryId)) {
    throw new MalformedError(`directory.id is ${excerpt(directoryId)}, not 16 bytes in base64`);
  }
  return { version: version === "1" ? 1 : 0, nodeId: Number(nodeId), clusterId, directoryId };
}

/** A broker parses such a file, an empty one among them, and only then finds that it names no node. */
export function isBlankIdentity(bytes: Buffer): boolean {
  const properties = decodeProperties(bytes);
  return (properties.get("version") ?? "0") === "0" && !properties.has("broker.id");
}
