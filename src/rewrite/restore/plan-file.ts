/** A plan, and the file of `save`: a stored format, which later releases must go on reading. */

import { usageError } from "../../base/errors.js";
import { flag, isText, list, object, oneOf, or, shape, text, whole } from "../../base/shapes.js";
import { parsePartitionName } from "../../codec/files/names.js";
import type { Disk } from "../../io/disk.js";
import type { PlanSummary, Recovered, RestoredPartition, RestoredSetting, RestoredTopic, Voter } from "./report.js";
import { longText, path, plainName, type SealedFormat, seal, unseal } from "./sealed-file.js";

export interface RestorePlan {
  readonly id: string;
  readonly summary: PlanSummary;
  /** Every node gets these bytes, given in base64. They hold the secrets, if any were recovered. */
  readonly snapshot: { readonly endOffset: number; readonly epoch: number; readonly bytes: string };
  readonly nodes: readonly NodePart[];
}

export interface NodePart {
  readonly id: number;
  readonly directories: readonly DirectoryPart[];
}

export interface DirectoryPart {
  /** Where it was when the plan was made. A node finds it by `fingerprint`. */
  readonly path: string;
  /** Of what it held. Null for a metadata directory that is yet to be made. */
  readonly fingerprint: string | null;
  /** The `directory.id` that it has, or gets. */
  readonly id: string;
  readonly holdsMetadata: boolean;
  /** The names of what goes to the backup, besides the metadata log. */
  readonly displaced: readonly string[];
  /** The replicas that need another name or another topic id. */
  readonly folders: readonly FolderChange[];
}

export interface FolderChange {
  readonly name: string;
  /** Null if it has the right one. */
  readonly topicId: string | null;
  readonly logEndOffset: number;
  /** Where the log starts, if that is in tiered storage. */
  readonly remoteStartOffset: number | null;
}

const uuid = shape("an id of 22 characters", (value) => isText(value) && /^(?!A{22})[\w-]{22}(==)?$/.test(value));
const wholes = list(whole);

const SUMMARY = object<PlanSummary>({
  state: oneOf("healthy", "copy-survives", "no-metadata", "zookeeper", "set-aside", "old-topic"),
  clusterId: text,
  kafkaVersion: text,
  voters: list(object<Voter>({ id: whole, host: text, port: whole })),
  remains: or(null, object({ node: or(null, whole), directory: text, isIntact: flag, isRead: flag })),
  nextProducerId: text,
  topics: list(
    object<RestoredTopic>({
      name: text,
      id: text,
      looksCompacted: flag,
      settings: list(object<RestoredSetting>({ name: text, value: longText, source: text })),
      partitions: list(
        object<RestoredPartition>({
          partition: whole,
          replicas: wholes,
          isr: wholes,
          leaderEpoch: whole,
          logEndOffset: or(null, whole),
        }),
      ),
    }),
  ),
  recovered: object<Recovered>({
    acls: whole,
    scramCredentials: whole,
    quotas: whole,
    delegationTokens: whole,
    otherSettings: whole,
    features: whole,
  }),
  notRecovered: list(longText),
  notes: list(longText),
  warnings: list(longText),
  commands: list(longText),
});

const DIRECTORY = object<DirectoryPart>({
  path,
  fingerprint: or(null, text),
  id: uuid,
  holdsMetadata: flag,
  displaced: list(plainName),
  folders: list(
    object<FolderChange>(
      { name: plainName, topicId: or(null, uuid), logEndOffset: whole, remoteStartOffset: or(null, whole) },
      { "a partition": ({ name }) => parsePartitionName(name) !== undefined },
    ),
  ),
});

const PLAN: SealedFormat = {
  name: "kseg-restore-plan",
  version: 1,
  content: object<RestorePlan>({
    id: plainName,
    summary: SUMMARY,
    snapshot: object({ endOffset: whole, epoch: whole, bytes: longText }),
    nodes: list(
      object<NodePart>(
        { id: whole, directories: list(DIRECTORY) },
        {
          "a node with one metadata directory": ({ directories }) =>
            directories.filter((one) => one.holdsMetadata).length === 1,
        },
      ),
    ),
  }),
  refuse: (fields) =>
    usageError({
      code: "not-a-plan",
      ...fields,
      remedy: "give the file that `save` wrote, unchanged, to the same release of kseg or a later one",
    }),
};

export const encodePlan = (plan: RestorePlan): Buffer => seal(PLAN, plan);

export const readPlan = (disk: Disk, file: string): RestorePlan => unseal(PLAN, disk, file) as RestorePlan;
