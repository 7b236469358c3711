/** Finds and reads the files that settings come from. */
import { dirname, isAbsolute, join } from "node:path";
import { KsegError, usageError } from "../../base/errors.js";
import {
  kraftSnapshotEndOf,
  META_PROPERTIES_FILE,
  METADATA_TOPIC,
  QUORUM_STATE_FILE,
} from "../../codec/files/names.js";
import { decodeProperties } from "../../codec/files/properties.js";
import type { Disk } from "../../io/disk.js";
import { decodeFile } from "../../io/files.js";
import { BROKER_SETTINGS, TOPIC_SETTINGS } from "./definitions.js";
import type { Layer } from "./layers.js";

const METADATA_PARTITION = `${METADATA_TOPIC}-0`;

/** For files that only add knowledge: without them less is known, and so less is done. */
export function readIfIntact<T>(disk: Disk, path: string, decode: (bytes: Buffer) => T): T | undefined {
  try {
    return disk.stat(path)?.kind === "file" ? decodeFile(disk, path, decode) : undefined;
  } catch (error) {
    if (error instanceof KsegError) return undefined;
    throw error;
  }
}

export function nodeIdOf(properties: ReadonlyMap<string, string> | undefined): number | undefined {
  const ids = ["node.id", "broker.id"].map((name) => properties?.get(name)?.trim() ?? "");
  const id = ids.find((text) => /^\d{1,10}$/.test(text));
  return id === undefined ? undefined : Number(id);
}

export const readMetaProperties = (disk: Disk, logDirectory: string) =>
  readIfIntact(disk, join(logDirectory, META_PROPERTIES_FILE), decodeProperties);

/** Those of `others` that belong to the same node of the same cluster. */
function siblingsOf(disk: Disk, logDirectory: string, others: readonly string[]): string[] {
  const identityOf = (path: string) => {
    const properties = readMetaProperties(disk, path);
    return properties?.has("cluster.id") ? `${properties.get("cluster.id")}/${nodeIdOf(properties)}` : undefined;
  };
  const candidates = [...new Set(others)].filter((path) => path !== logDirectory);
  const own = candidates.length > 0 ? identityOf(logDirectory) : undefined;
  return own === undefined ? [] : candidates.filter((path) => identityOf(path) === own);
}

// Any broker's file has one of these. A wrong file would pass Kafka's defaults off as this broker's settings.
const BROKER_KEY = /^(log\.|(node|broker)\.id$|process\.roles$|zookeeper\.connect$|listeners$|metadata\.log\.dir$)/;

export function readBrokerConfig(disk: Disk, file: string): Layer {
  const refuse = (problem: string) =>
    usageError({
      code: "not-broker-config",
      file,
      problem,
      remedy: "--broker-config takes a broker's server.properties",
    });
  const kind = disk.stat(file)?.kind;
  if (kind !== "file") throw refuse(kind ? "this is not a regular file" : "there is no such file");
  const values = decodeFile(disk, file, decodeProperties);
  const synonyms = Object.values({ ...TOPIC_SETTINGS, ...BROKER_SETTINGS }).flatMap(({ synonyms }) => synonyms);
  if (values.has("version") && values.has("cluster.id")) throw refuse("this is a meta.properties");
  if (![...values.keys()].some((key) => BROKER_KEY.test(key) || synonyms.includes(key))) {
    throw refuse("it holds no setting of a broker");
  }
  return { source: "broker-config", values, file };
}

export function findMetadataLog(
  disk: Disk,
  logDirectory: string | undefined,
  config: Layer | undefined,
  otherLogDirectories: readonly string[],
): string | undefined {
  // The broker's working directory is unknown, so a relative path is tried from its file.
  const configured = (name: string) =>
    (config?.values.get(name)?.split(",") ?? [])
      .map((path) => path.trim())
      .filter((path) => path !== "" && !path.includes("\0"))
      .map((path) => (isAbsolute(path) ? path : join(dirname(config?.file ?? ""), path)));
  const logDirectories = configured(config?.values.has("log.dirs") ? "log.dirs" : "log.dir");
  const atHand =
    logDirectory === undefined ? [] : [logDirectory, ...siblingsOf(disk, logDirectory, otherLogDirectories)];
  return [...configured("metadata.log.dir"), ...atHand, ...logDirectories]
    .map((path) => join(path, METADATA_PARTITION))
    .find((path) => disk.stat(path)?.kind === "directory");
}

/** Takes the partition itself, under any name, or the directory that holds it. */
export function namedMetadataLog(disk: Disk, path: string): string {
  const names = disk.stat(path)?.kind === "directory" ? disk.list(path) : [];
  if (names.includes(METADATA_PARTITION)) return join(path, METADATA_PARTITION);
  if (path.replace(/[/\\]+$/, "").endsWith(METADATA_PARTITION) && names.length > 0) return path;
  if (names.some((name) => name === QUORUM_STATE_FILE || kraftSnapshotEndOf(name) !== undefined)) return path;
  throw usageError({
    code: "not-kafka-data",
    file: path,
    problem: `there is no ${METADATA_PARTITION} here`,
    remedy: "--metadata-dir takes the broker's metadata.log.dir, which by default is the first of its log.dirs",
  });
}
