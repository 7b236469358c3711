/** `meta.properties`: which node of which cluster a directory belongs to. */
import { MAX_INT32 } from "../base/bytes.js";
import { MalformedError } from "../base/errors.js";
import { decodeProperties, encodeProperties } from "../codec/files/properties.js";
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
  /** The backup of a `restore`, or of its `undo`, that is not finished. */
  readonly unfinishedRestore?: string;
}

const [HELD_NODE_ID, HELD_BACKUP] = ["kseg.restore.node.id", "kseg.restore.backup"];

/**
 * Always of version 1. During a restore it names a node that does not exist: Kafka then refuses to start, whichever directory
 * this is and whatever its role, and `kafka-storage.sh format` refuses too.
 */
export function encodeIdentity({
  nodeId,
  clusterId,
  directoryId,
  unfinishedRestore,
}: Omit<DirectoryIdentity, "version">): Buffer {
  const isHeld = unfinishedRestore !== undefined;
  const properties = encodeProperties({
    version: "1",
    "cluster.id": clusterId,
    "directory.id": directoryId,
    "node.id": String(isHeld ? MAX_INT32 : nodeId),
    ...(isHeld && { [HELD_NODE_ID]: String(nodeId), [HELD_BACKUP]: unfinishedRestore }),
  });
  const warning =
    "# node.id is wrong on purpose, so that Kafka does not start. Do not edit it: run kseg restore again.\n";
  return Buffer.from((isHeld ? warning : "") + properties);
}

export function decodeIdentity(bytes: Buffer): DirectoryIdentity {
  // Java takes a byte order mark for part of the first line. That is harmless where a broker wrote it, as a comment.
  const properties = decodeProperties(bytes);
  const version = properties.get("version") ?? "0";
  if (version !== "0" && version !== "1") throw new MalformedError(`version is ${excerpt(version)}, not 0 or 1`);
  const unfinishedRestore = properties.get(HELD_BACKUP);
  const idName = unfinishedRestore !== undefined ? HELD_NODE_ID : version === "1" ? "node.id" : "broker.id";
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
  const identity = { version: version === "1" ? 1 : 0, nodeId: Number(nodeId), clusterId, directoryId } as const;
  return unfinishedRestore === undefined ? identity : { ...identity, unfinishedRestore };
}

/** A broker parses such a file, an empty one among them, and only then finds that it names no node. */
export function isBlankIdentity(bytes: Buffer): boolean {
  const properties = decodeProperties(bytes);
  return (properties.get("version") ?? "0") === "0" && !properties.has("broker.id");
}
