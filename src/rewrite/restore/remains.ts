/** What can still be read of the old metadata. */

import { dirname, join } from "node:path";
import { refusal } from "../../base/errors.js";
import { MetadataImage } from "../../cluster/metadata-image.js";
import type { MetadataLog } from "../../cluster/metadata-log.js";
import {
  namedMetadataLog,
  readMetadataLogAs,
  salvageBootstrap,
  salvageMetadataLog,
} from "../../cluster/metadata-log.js";
import { METADATA_PARTITION } from "../../codec/files/names.js";
import type { ValueOf } from "../../codec/schemas/fields.js";
import { CLUSTER_METADATA_TYPES, type ClusterMetadataRecord } from "../../codec/schemas/tables/cluster-metadata.js";
import { decodeKRaftControlRecord, KRAFT_CONTROL_TYPES } from "../../codec/schemas/tables/kraft-control.js";
import { isBlank, withNewestMetadata } from "../../inspect/cluster/quorum.js";
import type { Context } from "../../io/context.js";
import type { Source } from "./inputs.js";
import { identityOf } from "./journal.js";
import type { RestoreOptions } from "./options.js";
import type { PlanSummary, Remarks } from "./report.js";

type Types = typeof CLUSTER_METADATA_TYPES;
type Kept<Name extends keyof Types> = Map<string, ValueOf<Types[Name]["body"]>>;
export type VoterRecords = ValueOf<typeof KRAFT_CONTROL_TYPES.VotersRecord.body>["voters"];

export const TOPIC_RESOURCE = 2;

/** Also keeps all that a new snapshot carries over unchanged. */
export class FullImage extends MetadataImage {
  readonly acls: Kept<"AccessControlEntryRecord"> = new Map();
  readonly scramCredentials: Kept<"UserScramCredentialRecord"> = new Map();
  readonly quotas: Kept<"ClientQuotaRecord"> = new Map();
  readonly delegationTokens: Kept<"DelegationTokenRecord"> = new Map();
  readonly otherSettings: Kept<"ConfigRecord"> = new Map();
  readonly features = new Map<string, number>();
  nextProducerId = 0n;
  voters: VoterRecords = [];

  override replayControl(type: number, value: Uint8Array | null): void {
    super.replayControl(type, value);
    const record = type === KRAFT_CONTROL_TYPES.VotersRecord.id ? decodeKRaftControlRecord(type, value) : undefined;
    if (record?.type === "VotersRecord") this.voters = record.value.voters;
  }

  protected override needs(typeId: number): boolean {
    return typeId !== CLUSTER_METADATA_TYPES.NoOpRecord.id;
  }

  protected override apply(record: ClusterMetadataRecord): void {
    super.apply(record);
    const keep = <T>(kept: Map<string, T>, key: unknown, value: T | undefined) =>
      value === undefined ? kept.delete(JSON.stringify(key)) : kept.set(JSON.stringify(key), value);
    switch (record.type) {
      case "AccessControlEntryRecord":
      case "RemoveAccessControlEntryRecord":
        keep(this.acls, record.value.id, "principal" in record.value ? record.value : undefined);
        break;
      case "UserScramCredentialRecord":
      case "RemoveUserScramCredentialRecord": {
        const { value } = record;
        keep(this.scramCredentials, [value.name, value.mechanism], "salt" in value ? value : undefined);
        break;
      }
      case "DelegationTokenRecord":
      case "RemoveDelegationTokenRecord":
        keep(this.delegationTokens, record.value.tokenId, "owner" in record.value ? record.value : undefined);
        break;
      case "ClientQuotaRecord": {
        const { entity, key, remove } = record.value;
        const parts = entity.map(({ entityType, entityName }) => JSON.stringify([entityType, entityName])).sort();
        keep(this.quotas, [parts, key], remove ? undefined : record.value);
        break;
      }
      case "ConfigRecord": {
        const { resourceType, resourceName, name, value } = record.value;
        if (resourceType !== TOPIC_RESOURCE)
          keep(this.otherSettings, [resourceType, resourceName, name], value === null ? undefined : record.value);
        break;
      }
      case "FeatureLevelRecord":
        this.features.set(record.value.name, record.value.featureLevel);
        break;
      case "ProducerIdsRecord":
        this.nextProducerId = record.value.nextProducerId;
        break;
    }
  }
}

export interface Remains extends Pick<MetadataLog<FullImage>, "image" | "committedImage" | "endOffset" | "endEpoch"> {
  /** If not, the cluster may have changed any of it later. */
  readonly isTrusted: boolean;
}

export async function readRemains(
  context: Context,
  sources: readonly Source[],
  options: RestoreOptions,
  remarks: Remarks,
): Promise<{ remains?: Remains; origin: PlanSummary["remains"] }> {
  const best = bestHolder(sources);
  const metadata = best?.metadata;
  const ownDirectory = best && join(best.node.metadataDirectory, METADATA_PARTITION);
  const named = options.metadataDirectory && namedMetadataLog(context.disk, options.metadataDirectory);
  const directory = options.withoutRemains ? undefined : (named ?? (best?.isLocal ? ownDirectory : undefined));
  if (directory === undefined) {
    if (!metadata || !ownDirectory || (metadata.isIntact && isBlank(metadata))) {
      const local = sources.filter(({ isLocal }) => isLocal && !options.withoutRemains);
      return {
        remains: await readBootstrap(
          context,
          local.map(({ node }) => node.metadataDirectory),
        ),
        origin: null,
      };
    }
    if (!options.withoutRemains) {
      remarks.obstacles.push(
        refusal({
          code: "needs-metadata-copy",
          file: ownDirectory,
          problem: `node ${best.node.id} has this copy of the old metadata, and its inventory leaves out the ACLs, credentials and quotas`,
          remedy:
            "copy that folder to this machine and name it with `metadataDirectory`, or give `withoutRemains` to lose them",
        }),
      );
    }
    return { origin: { node: best.node.id, directory: ownDirectory, isIntact: metadata.isIntact, isRead: false } };
  }

  const clusterId = named && identityOf(context.disk, dirname(named))?.clusterId;
  if (clusterId && sources.some(({ node }) => (node.clusterId ?? clusterId) !== clusterId)) {
    const problem = `this metadata log is of cluster "${clusterId}", and the nodes are not`;
    throw refusal({
      code: "mixed-clusters",
      file: directory,
      problem,
      remedy: "give `metadataDirectory` a copy from this cluster",
    });
  }
  const log = await readMetadataLogAs(FullImage, context, directory, []);
  if (log.isEmpty) return { remains: await readBootstrap(context, [dirname(directory)]), origin: null };
  const image = log.isIntact ? log.image : new FullImage();
  if (!log.isIntact) await salvageMetadataLog(context, directory, image);
  const isOwn =
    best !== undefined &&
    (!named || (log.endOffset === metadata?.logEndOffset && log.endEpoch === metadata.leaderEpoch));
  // Without its broker's settings, a log may be left from a migration that was rolled back.
  const mayBeStale = isOwn
    ? best.node.mode !== "kraft"
    : sources.some(({ metadata }) => metadata?.isIntact && !isBlank(metadata) && metadata.logEndOffset > log.endOffset);
  return {
    remains: { ...log, image, isTrusted: log.isIntact && !mayBeStale },
    origin: { node: isOwn ? best.node.id : null, directory, isIntact: log.isIntact, isRead: true },
  };
}

/** A log that was begun after the loss may be further on than the old one, but knows fewer of the topics on the disks. */
function bestHolder(sources: readonly Source[]): Source | undefined {
  const holders = sources.filter(({ metadata }) => metadata);
  const ids = new Set(sources.flatMap(({ partitions }) => partitions.map(({ topicId }) => topicId)));
  const isInformed = ({ metadata }: Source) => metadata?.topics.some(({ id }) => ids.has(id));
  const asideIds = new Set(
    sources.flatMap(({ partitions }) =>
      partitions.filter(({ state }) => state === "stray").map(({ topicId }) => topicId),
    ),
  );
  const knowsStrays = ({ metadata }: Source) => metadata?.topics.some(({ id }) => asideIds.has(id));
  const [newest] = withNewestMetadata(holders);
  // Of two copies of one log the later wins, also when the earlier still has a topic that is now set aside.
  const sharesTopics = ({ metadata }: Source) =>
    metadata?.topics.some(({ id }) => newest?.metadata?.topics.some((topic) => topic.id === id));
  const older = holders.filter((one) => knowsStrays(one) && !sharesTopics(one));
  const isDamaged = ({ metadata }: Source) => !metadata?.isIntact;
  const candidates =
    [older, holders.filter(isInformed), holders.filter(isDamaged), holders].find((group) => group.length > 0) ?? [];
  const furthest = candidates.toSorted((a, b) => (b.metadata?.logEndOffset ?? 0) - (a.metadata?.logEndOffset ?? 0))[0];
  const equals = withNewestMetadata(candidates);
  return equals.find(({ isLocal }) => isLocal) ?? equals[0] ?? furthest;
}

/** The credentials that a cluster was formatted with are often those that its nodes need to reach each other. */
async function readBootstrap(context: Context, directories: readonly string[]): Promise<Remains | undefined> {
  const image = new FullImage();
  for (const directory of directories) await salvageBootstrap(context, directory, image);
  // Both may have changed since.
  image.features.clear();
  image.voters = [];
  return image.scramCredentials.size > 0 ? { image, isTrusted: false, endOffset: 0, endEpoch: 0 } : undefined;
}
