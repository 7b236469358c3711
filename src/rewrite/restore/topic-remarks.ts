/** The obstacles and warnings that come from planning the topics. */

import { basename } from "node:path";
import { refusal } from "../../base/errors.js";
import { partitionKey } from "../../codec/files/names.js";
import { labelOf } from "./generations.js";
import { listed, type Remarks } from "./report.js";
import type { Folder } from "./survey.js";
import type { PlannedTopic } from "./topics.js";

const MAX_FOLDER_NAME = 255;

/** Each list names partitions or replicas as the user reads them. */
export interface PartitionProblems {
  /** No node has a copy. */
  readonly missing: string[];
  /** The same, but `allowEmpty` names them. */
  readonly emptied: string[];
  readonly diverged: string[];
  readonly damaged: string[];
}

export function remarkOnPartitions(remarks: Remarks, { missing, emptied, diverged, damaged }: PartitionProblems): void {
  if (missing.length > 0) {
    remarks.obstacles.push(
      refusal({
        code: "partition-lost",
        problem: `no node has a copy of ${listed(missing)}`,
        remedy: "give the node or the disk that has it, or name it with `allowEmpty` to have it come back empty",
      }),
    );
  }
  const lacking = [...missing, ...emptied];
  warn(remarks, emptied, (list) => `These come back empty and start again at offset 0: ${list}.`);
  if (lacking.some((key) => /^__(consumer_offsets|transaction_state)-\d+$/.test(key))) {
    remarks.warnings.push(
      "A coordinator's topic lacks partitions, so its partition count may be too low, and then groups or transactions are not found. Kafka's default is 50. Give the right count with `partitionCounts`.",
    );
  }
  warn(
    remarks,
    diverged,
    (list) =>
      `These replicas differ from the best copy, which the cluster keeps: ${list}. To keep their records too, copy them out first.`,
  );
  warn(
    remarks,
    damaged,
    (list) => `These replicas are damaged: ${list}. Run \`kseg verify\` on their nodes before you start them.`,
  );
}

export function remarkOnFolders(remarks: Remarks, folders: readonly Folder[], topics: readonly PlannedTopic[]): void {
  const placeOf = (folder: Folder) => `${partitionKey(folder)} on node ${folder.node}`;
  const displaced = topics.flatMap((topic) => topic.displaced);
  warn(
    remarks,
    displaced.filter(({ sizeBytes }) => sizeBytes > 0).map(placeOf),
    (list) =>
      `These folders are replaced by others of the same name, so their records go to the backup and are not served: ${list}.`,
  );
  const shortened = topics.filter(({ kept }) =>
    kept.some(({ directory }) => basename(directory).length === MAX_FOLDER_NAME),
  );
  warn(
    remarks,
    shortened.map(({ name }) => name),
    (list) =>
      `Kafka may have truncated these long names when it set their folders aside: ${list}. If so, give the folders their full names first.`,
  );
  const handled = new Set([...displaced, ...topics.flatMap((topic) => topic.kept)]);
  const ids = new Set(topics.map(({ formerId }) => formerId));
  const left = folders.filter(
    (one) => !handled.has(one) && one.sizeBytes > 0 && !(one.topicId && ids.has(one.topicId)) && one.state !== "future",
  );
  warn(
    remarks,
    [...new Set(left.map((one) => `${one.topic}=${labelOf(one)}`))],
    (list) =>
      `The folders of these earlier topics are not recovered, and Kafka deletes any whose name ends in -delete: ${list}. To recover one, give it to \`generations\`.`,
  );
}

function warn({ warnings }: Remarks, names: readonly string[], say: (list: string) => string): void {
  if (names.length > 0) warnings.push(say(listed(names)));
}
