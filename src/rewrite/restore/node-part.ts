/** A node's part of a plan, and whether the node is still as the plan found it. */

import { basename, dirname, resolve } from "node:path";
import { refusal } from "../../base/errors.js";
import { groupBy } from "../../base/groups.js";
import { BOOTSTRAP_FILE, partitionKey } from "../../codec/files/names.js";
import { isEmptyDirectory } from "../../inspect/inventory/inventory.js";
import type { Disk } from "../../io/disk.js";
import { derivedId, digestOf } from "./ids.js";
import type { Source } from "./inputs.js";
import type { DirectoryPart, FolderChange, NodePart } from "./plan-file.js";
import { listed } from "./report.js";
import type { Folder, Survey } from "./survey.js";
import type { PlannedTopic } from "./topics.js";

export function planNodes(topics: readonly PlannedTopic[], { sources, clusterId, remarks }: Survey): NodePart[] {
  const homeOf = ({ node, directory }: Folder) => `${node} ${dirname(directory)}`;
  const changes = topics.flatMap(({ id, kept }) =>
    kept.filter(({ state, topicId }) => state !== "live" || topicId !== id).map((folder) => ({ folder, id })),
  );
  const changed = groupBy(changes, ({ folder }) => homeOf(folder));
  const displaced = groupBy(
    topics.flatMap((topic) => topic.displaced),
    homeOf,
  );

  // Only the checkpoint had the log start. The epochs suggest it, but cutting the log on their word could lose records.
  const revived = changes
    .map(({ folder }) => folder)
    .filter(({ state, epochs, logStartOffset }) => state !== "live" && epochs.offsets[0] > logStartOffset)
    .map((folder) => `${partitionKey(folder)} before offset ${folder.epochs.offsets[0]}`);
  if (revived.length > 0)
    remarks.warnings.push(
      `Records that seem to have been deleted are served again: ${listed([...new Set(revived)])}. Delete them again with kafka-delete-records.sh.`,
    );

  if (changes.some(({ folder }) => folder.state !== "live")) {
    remarks.notes.push(
      "A node that recovers partitions starts as after an unclean shutdown, and checks the last segment of each.",
    );
  }

  return sources.map((source) => {
    const { node, traces, findings } = source;
    const metadataDirectory = traces.separateMetadataDirectory ?? node.metadataDirectory;
    if (!node.hasSettings && !source.metadata && node.directories.length > 1)
      remarks.notes.push(
        `Node ${node.id} gets its metadata log in ${metadataDirectory}. If its settings put it elsewhere, it refuses to start: give its server.properties to be sure.`,
      );
    const directories = node.directories.map(({ path, id, isReadable }): DirectoryPart => {
      const home = `${node.id} ${resolve(path)}`;
      const isGarbled = findings.some(
        ({ code, file }) => code === "bootstrap-garbled" && dirname(file) === resolve(path),
      );
      return {
        path,
        fingerprint: isReadable ? fingerprintOf(source, path) : null,
        id: id ?? derivedId("directory", clusterId, node.id, path),
        holdsMetadata: resolve(path) === resolve(metadataDirectory),
        displaced: [
          ...(displaced.get(home) ?? []).map(({ directory }) => basename(directory)),
          ...(isGarbled ? [BOOTSTRAP_FILE] : []),
        ],
        folders: (changed.get(home) ?? []).map(({ folder, id }) => changeOf(folder, id)),
      };
    });
    if (!directories.some(({ holdsMetadata }) => holdsMetadata)) {
      const problem = `node ${node.id} has its metadata log in ${metadataDirectory}, which is not one of its directories`;
      throw refusal({
        code: "needs-every-node",
        file: source.source,
        problem,
        remedy: "take its inventory with its server.properties",
      });
    }
    return { id: node.id, directories };
  });
}

function changeOf(
  { directory, topicId, state, logStartOffset, logEndOffset, epochs }: Folder,
  id: string,
): FolderChange {
  // The epochs of a tiered log cover its remote part. A higher start would make the broker delete that.
  const [firstOffset] = epochs.offsets;
  const remoteStartOffset = state !== "live" && firstOffset < logStartOffset ? firstOffset : null;
  return { name: basename(directory), topicId: topicId === id ? null : id, logEndOffset, remoteStartOffset };
}

function fingerprintOf({ node, metadata, partitions }: Source, path: string): string {
  const folders = partitions
    .filter(({ directory }) => dirname(directory) === resolve(path))
    .map((one) => [
      basename(one.directory),
      one.topicId,
      one.logStartOffset,
      one.logEndOffset,
      one.sizeBytes,
      one.epochs.offsets,
      one.epochs.values,
    ]);
  const { isIntact, logEndOffset, leaderEpoch } = (resolve(path) === resolve(node.metadataDirectory) && metadata) || {};
  const id = node.directories.find((one) => one.path === path)?.id;
  return digestOf([node.id, node.clusterId, id, isIntact, logEndOffset, leaderEpoch, folders]);
}

/** The part with the paths that its directories have here and now. */
export function bindPart(disk: Disk, part: NodePart, source: Source): NodePart {
  const refuse = (file: string) =>
    refusal({
      code: "source-changed",
      file,
      problem: `node ${part.id} is not as it was when the plan was made, or not all of its directories were given`,
      remedy:
        "give the same directories and settings as to its inventory or, if it has changed, take new inventories and plan again",
    });
  const unbound = new Map(
    source.node.directories
      .filter(({ isReadable }) => isReadable)
      .map(({ path }) => [path, fingerprintOf(source, path)]),
  );
  const directories = part.directories.map((directory) => {
    const fitting = [...unbound.keys()].filter((path) => unbound.get(path) === directory.fingerprint);
    const isStillNew =
      directory.fingerprint === null && (!disk.stat(directory.path) || isEmptyDirectory(disk, directory.path));
    const path = isStillNew || fitting.includes(directory.path) ? directory.path : fitting[0];
    if (path === undefined) throw refuse(directory.path);
    unbound.delete(path);
    return { ...directory, path: resolve(path) };
  });
  const [unplanned] = unbound.keys();
  if (unplanned !== undefined) throw refuse(unplanned);
  return { ...part, directories };
}
