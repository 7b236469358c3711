/** Whether a node runs under KRaft or ZooKeeper. */

import { join } from "node:path";
import { CLEAN_SHUTDOWN_FILE } from "../codec/files/names.js";
import type { Disk } from "../io/disk.js";
import { readIfIntact } from "../io/files.js";
import type { BrokerConfig } from "./broker-config.js";
import type { NodeDirectory } from "./directories.js";
import type { NodeMode } from "./identity.js";
import type { MetadataImage } from "./metadata-image.js";

/** The strongest evidence first. Neither `version=0` nor the mere presence of a metadata log proves anything. */
export function modeOf(
  disk: Disk,
  directories: readonly NodeDirectory[],
  config: BrokerConfig | undefined,
  image: MetadataImage | undefined,
): NodeMode {
  const kraft = (reason: string): NodeMode => ({ kind: "kraft", reason });
  const zookeeper = (reason: string): NodeMode => ({ kind: "zookeeper", reason });
  if (config?.values.get("process.roles")?.trim()) return kraft(`${config.file} sets process.roles`);
  if (config?.values.get("zookeeper.connect")?.trim()) return zookeeper(`${config.file} sets zookeeper.connect`);

  const identities = directories.flatMap(({ identity }) => identity ?? []);
  if (identities.some(({ version }) => version === 1)) return kraft("only KRaft writes version=1 in meta.properties");
  if (directories.some(({ path }) => readIfIntact(disk, join(path, CLEAN_SHUTDOWN_FILE), hasBrokerEpoch))) {
    return kraft("its clean-shutdown marker has a KRaft broker epoch");
  }
  const [identity] = identities;
  if (identity && image?.brokers.get(identity.nodeId)?.isMigratingZkBroker) {
    return zookeeper("it last registered as a ZooKeeper broker under migration");
  }
  if (image?.migration === "finished") return kraft("its metadata log records a finished migration");
  if (!identity && image && !image.isEmpty && image.migration === "none")
    return kraft("its metadata log records no migration");
  if (identity && identity.clusterId === undefined) return zookeeper("its meta.properties is from before Kafka 2.4");
  const reason = identity
    ? "meta.properties has version=0, which a migrated broker can keep"
    : "it has no meta.properties";
  return { kind: "unknown", reason };
}

/** A broker under ZooKeeper leaves the marker empty, or writes -1. */
const hasBrokerEpoch = (marker: Buffer): boolean => /"brokerEpoch"\s*:\s*\d/.test(marker.toString("latin1"));
