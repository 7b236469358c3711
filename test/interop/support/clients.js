// Kafka's Java clients, of the latest release, against a broker of any. Partitions are named like their directories.
import { callJava } from "./driver.js";
import { LATEST } from "./releases.js";

const call = (method, request) => callJava(LATEST, method, request);

export function split(partitionName) {
  const dash = partitionName.lastIndexOf("-");
  return { topic: partitionName.slice(0, dash), partition: Number(partitionName.slice(dash + 1)) };
}

/**
 * Each topic is `{ name, partitions, config }`, or has one partition on the nodes that `replicas` lists, or one for each
 * such list in `assignment`.
 */
export const createTopics = ({ address }, topics) => call("Topics.create", { address, topics });

export const deleteTopic = ({ address }, topic) => call("Topics.delete", { address, topic });

/** `resource` is `{ topic }` or `{ broker }`, where "" means every broker. A null removes a setting. Needs 2.3 or later. */
export const configure = ({ address }, resource, config) => call("Topics.configure", { address, ...resource, config });

export const topicSettings = ({ address }, topic) => call("Topics.settings", { address, topic });

/** Gives `user` a SCRAM password, a quota, and the right to read `topic`. */
export const admitUser = ({ address }, user, password, topic) =>
  call("Access.admit", { address, user, password, topic });

/** The level of each feature, by name. */
export const featureLevels = ({ address }) => call("Access.features", { address });

/** `{ acls, credentials, quotas }`, each as Kafka prints it, and `features`. It needs an authorizer. */
export const describeAccess = ({ address }) => call("Access.describe", { address });

export const deleteRecords = ({ address }, partitionName, beforeOffset) =>
  call("Topics.deleteRecords", { address, ...split(partitionName), beforeOffset });

/** Every record that a consumer gets, in the shape of `kseg dump --records --json`. */
export const consume = ({ address }, partitionName, isolation = "read_uncommitted", config = {}) =>
  call("Consumers.consume", { address, ...split(partitionName), config: { "isolation.level": isolation, ...config } });

/** The offset of the first record that a consumer gets after seeking to `offset`. */
export const firstFrom = ({ address }, partitionName, offset) =>
  call("Consumers.firstFrom", { address, ...split(partitionName), offset });

/** Joins the group that `config` names, commits each offset in turn, and leaves. */
export const commitOffsets = ({ address }, partitionName, offsets, config) =>
  call("Consumers.commit", { address, ...split(partitionName), offsets, config });

/** A producer, transactional if `config` has a `transactional.id`. Closing it leaves its transaction open. */
export async function openProducer({ address }, config) {
  const producer = await call("Producers.open", { address, config });
  return {
    /** Sends `{ key, value, headers, timestamp }` records as one batch, and gives their offsets. */
    send: (partitionName, records) => call("Producers.send", { producer, ...split(partitionName), records }),
    sendOffset: (group, partitionName, offset) =>
      call("Producers.sendOffset", { producer, group, ...split(partitionName), offset }),
    begin: () => call("Producers.begin", { producer }),
    commit: () => call("Producers.commit", { producer }),
    abort: () => call("Producers.abort", { producer }),
    close: () => call("Producers.close", { producer }),
  };
}

/** Sends one batch from a new producer, and gives its offsets. */
export async function produce(broker, partitionName, records, config) {
  const producer = await openProducer(broker, config);
  try {
    return await producer.send(partitionName, records);
  } finally {
    await producer.close();
  }
}
