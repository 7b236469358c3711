/** Says what the old metadata gives back, what it is too old to know, and what is lost with it. */

import { partitionKey } from "../../codec/files/names.js";
import { ELIGIBLE_LEADERS } from "./releases.js";
import type { FullImage } from "./remains.js";
import { BOOTSTRAP_SERVER, listed, type Recovered } from "./report.js";
import type { Survey } from "./survey.js";
import type { PlannedTopic } from "./topics.js";

/** A log that was begun after the loss has nothing of the old one. It knows none of the topics that were set aside. */
export function isOldLog({ state, remains }: Survey, topics: readonly PlannedTopic[]): boolean {
  const takenBack = topics.filter(({ kept }) => kept.some((folder) => folder.state !== "live"));
  const witnesses = state === "set-aside" && takenBack.length > 0 ? takenBack : topics;
  return state === "old-topic" || witnesses.some(({ id }) => remains?.image.topicsById.has(id));
}

export function describeRecovery(survey: Survey, topics: readonly PlannedTopic[], image: FullImage): Recovered {
  const { remains, remarks, state, sources } = survey;
  const { notRecovered, notes, warnings, commands } = remarks;
  const isOld = isOldLog(survey, topics);

  if (!isOld) {
    notRecovered.push(
      "ACLs",
      "SCRAM credentials and delegation tokens",
      "quotas",
      "the settings that were changed on running brokers",
    );
    warnings.push(
      "THE OLD ACLS ARE LOST. With an authorizer, the cluster is open to everyone if allow.everyone.if.no.acl.found is true, and otherwise locked to all but super.users.",
      image.scramCredentials.size > 0
        ? "THE SCRAM CREDENTIALS are only those that the cluster was formatted with, or got after the loss. Other users are locked out."
        : "THE SCRAM CREDENTIALS ARE LOST. Users who log in with SCRAM are locked out. If the nodes use it among themselves, give them another mechanism for the first start.",
      "Only the nodes that were given are known. A broker that was left out loses its records when it starts.",
    );
  } else if (!remains?.isTrusted) {
    notRecovered.push("any change that the copy of the metadata log has lost");
    warnings.push(
      "THE COPY OF THE METADATA LOG IS DAMAGED OR OUT OF DATE. ACLs and credentials may be missing, and some that were revoked may be back, so the cluster may be open or locked. Its retention and cleanup settings are not applied: they are in the follow-up commands.",
    );
  } else if (state !== "old-topic") {
    describeAge(survey, topics);
  }

  if (image.features.get(ELIGIBLE_LEADERS)) {
    notes.push(
      "Eligible leader replicas are disabled, since they would keep restored partitions from getting a leader. A follow-up command enables them.",
    );
    commands.push(`kafka-features.sh ${BOOTSTRAP_SERVER} upgrade --feature ${ELIGIBLE_LEADERS}=1`);
  }
  if (state === "zookeeper" || sources.some(({ traces }) => traces.hasZooKeeperIdentity))
    notes.push(
      "Start the nodes with KRaft settings, each with its broker.id as node.id. A broker under ZooKeeper refuses these directories, until `kseg undo`.",
    );
  if (!isOld && topics.some(({ name }) => name === "__remote_log_metadata"))
    warnings.push(
      "This cluster has tiered storage. Records that are only there are not served until you set remote.storage.enable on their topics again.",
    );
  const { acls, scramCredentials, quotas, delegationTokens, otherSettings, features } = image;
  return {
    acls: acls.size,
    scramCredentials: scramCredentials.size,
    quotas: quotas.size,
    delegationTokens: delegationTokens.size,
    otherSettings: otherSettings.size,
    features: [...features].filter(([name, level]) => level > 0 && name !== ELIGIBLE_LEADERS).length,
  };
}

/** What the data shows and an intact copy of the old log does not. Anything here proves the copy out of date. */
export function missedByOldLog(survey: Survey, topics: readonly PlannedTopic[]): string[] {
  const { remains, state } = survey;
  if (!remains?.isTrusted || state === "old-topic" || !isOldLog(survey, topics)) return [];
  const { topicsById } = remains.image;
  const newTopics = topics.filter(({ id }) => !topicsById.has(id)).map(({ name }) => name);
  const laterPartitions = topics.flatMap(({ id, kept }) => {
    const known = topicsById.get(id)?.partitions;
    const isLater = ({ partition, epochs }: (typeof kept)[number]) =>
      (epochs.values.at(-1) ?? 0) > (known?.get(partition)?.leaderEpoch ?? -1);
    return known ? [...new Set(kept.filter(isLater).map(partitionKey))] : [];
  });
  return [
    ...(newTopics.length > 0 ? [`the topics ${listed(newTopics)}`] : []),
    ...(laterPartitions.length > 0 ? [`the last leaders of ${listed(laterPartitions)}`] : []),
  ];
}

function describeAge(survey: Survey, topics: readonly PlannedTopic[]): void {
  const { remarks, remains } = survey;
  const missed = missedByOldLog(survey, topics);
  const later = `Any setting, ACL or credential that changed after its end, at offset ${remains?.endOffset}, is back as it was.`;
  if (missed.length === 0) remarks.notes.push(`The copy of the metadata log knows all that the data shows. ${later}`);
  else
    remarks.warnings.push(
      `The copy of the metadata log is too old to know ${missed.join(", or ")}, which come from the data. ${later} Only its retention and cleanup settings are not applied: they are in the follow-up commands.`,
    );
}
