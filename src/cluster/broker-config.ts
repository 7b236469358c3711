/** A broker's `server.properties`. */

import { dirname, isAbsolute, join } from "node:path";
import { usageError } from "../base/errors.js";
import { decodeProperties, settingHiddenByMark } from "../codec/files/properties.js";
import type { Disk } from "../io/disk.js";
import { decodeFile } from "../io/files.js";
import { BROKER_SETTINGS, TOPIC_SETTINGS } from "./settings/definitions.js";

export interface BrokerConfig {
  readonly file: string;
  readonly values: ReadonlyMap<string, string>;
  readonly nodeId?: number;
  readonly isBroker: boolean;
  readonly isController: boolean;
  /** Of `controller.quorum.voters`. */
  readonly voterIds: readonly number[];
  /** How many controllers that or `controller.quorum.bootstrap.servers` names. */
  readonly controllerCount: number;
  readonly logDirectories: readonly string[];
  /** `metadata.log.dir`, if it is set. */
  readonly metadataDirectory?: string;
}

// Any broker's file has one of these. A wrong file would pass Kafka's defaults off as this broker's settings.
const BROKER_KEY = /^(log\.|(node|broker)\.id$|process\.roles$|zookeeper\.connect$|listeners$|metadata\.log\.dir$)/;

export function readBrokerConfig(disk: Disk, file: string): BrokerConfig {
  const remedy = "`brokerConfig` takes a broker's server.properties";
  const refuse = (problem: string) => usageError({ code: "not-broker-config", file, problem, remedy });
  const kind = disk.stat(file)?.kind;
  if (kind !== "file") throw refuse(kind ? "this is not a regular file" : "there is no such file");
  const values = decodeFile(disk, file, decodeProperties);
  const synonyms = Object.values({ ...TOPIC_SETTINGS, ...BROKER_SETTINGS }).flatMap(({ synonyms }) => synonyms);
  if (values.has("version") && values.has("cluster.id")) throw refuse("this is a meta.properties");
  if (![...values.keys()].some((key) => BROKER_KEY.test(key) || synonyms.includes(key))) {
    const cause = settingHiddenByMark(values) ? ", since a byte order mark hides the first line from it" : "";
    throw refuse(`it holds no setting of a broker${cause}`);
  }

  const listOf = (name: string) =>
    [
      ...new Set(
        values
          .get(name)
          ?.split(",")
          .map((item) => item.trim()),
      ),
    ].filter(Boolean);
  // The broker's working directory is unknown, so a relative path is taken from its file.
  const pathsOf = (name: string) =>
    listOf(name)
      .filter((path) => !path.includes("\0"))
      .map((path) => (isAbsolute(path) ? path : join(dirname(file), path)));
  const roles = listOf("process.roles");
  const voters = listOf("controller.quorum.voters");
  const id = ["node.id", "broker.id"].map((name) => values.get(name)?.trim() ?? "").find((id) => /^\d{1,10}$/.test(id));
  return {
    file,
    values,
    nodeId: id === undefined ? undefined : Number(id),
    isBroker: roles.length === 0 || roles.includes("broker"),
    isController: roles.includes("controller"),
    voterIds: voters.map((voter) => Number.parseInt(voter, 10)).filter(Number.isInteger),
    controllerCount: voters.length || listOf("controller.quorum.bootstrap.servers").length,
    logDirectories: pathsOf(values.has("log.dirs") ? "log.dirs" : "log.dir"),
    metadataDirectory: pathsOf("metadata.log.dir")[0],
  };
}
