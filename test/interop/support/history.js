// What clients did to a cluster, and the check that the cluster still serves all of it.
import assert from "node:assert/strict";
import fs from "node:fs";
import { eventually } from "./broker.js";
import { commitOffsets, consume, createTopics, deleteRecords, openProducer, split, topicSettings } from "./clients.js";
import { scan } from "./library.js";

const DAY_MS = 86_400_000;
const POLL_MS = 500;
const INTERNAL_PARTITIONS = { __consumer_offsets: 3, __transaction_state: 2 };
const KEPT = { "retention.ms": "-1" };

/** Under these, a topic that has lost its settings loses its records within a second. */
export const historySettings = (brokerCount) => ({
  "log.retention.ms": DAY_MS,
  "log.segment.delete.delay.ms": 3_600_000,
  "controlled.shutdown.enable": false,
  "offsets.topic.num.partitions": INTERNAL_PARTITIONS.__consumer_offsets,
  "offsets.topic.replication.factor": brokerCount,
  "transaction.state.log.num.partitions": INTERNAL_PARTITIONS.__transaction_state,
  "transaction.state.log.replication.factor": brokerCount,
});

const contentOf = (records) => records.map(({ offset, key, value, timestamp }) => ({ offset, key, value, timestamp }));

const untilTrue = (what, check) => eventually(what, check, undefined, POLL_MS);

/** Every acknowledged record and committed offset. Plain data, so that it can be kept beside a copy of the disks. */
export class History {
  /** By topic. */
  settings = {};
  /** By partition: `{ replicas, startOffset, records }`. */
  partitions = {};
  /** By group: the offset in `orders-0` at which it resumes. */
  groups = {};
  serial = 0;

  /** The first part, with every node running. */
  async begin(cluster) {
    const ids = cluster.brokerIds;
    const rotated = (slot) => [...ids.slice(slot % ids.length), ...ids.slice(0, slot % ids.length)];
    await this.create(cluster, {
      orders: { assignment: [0, 1, 2].map(rotated), config: { ...KEPT, "max.message.bytes": "500000" } },
      accounts: { assignment: [rotated(2)], config: { "cleanup.policy": "compact" } },
      payments: { assignment: [rotated(2)], config: KEPT },
      trimmed: { assignment: [rotated(1).slice(0, 2)], config: KEPT },
      unused: { assignment: [rotated(2).slice(0, 1)], config: KEPT },
    });
    await this.#writeToAll(cluster, ["unused-0"]);
    await deleteRecords(cluster, "trimmed-0", 2);
    this.partitions["trimmed-0"].startOffset = 2;
    await this.#transact(cluster);
    await this.#commitGroups(cluster, 1);
    await this.#untilAllInSync(cluster);
  }

  /** The second part, on the brokers `ids`. It ends with a transaction that is still open. */
  async continue(cluster, ids) {
    await this.create(cluster, { late: { assignment: [ids, ids.toReversed()], config: KEPT } });
    await this.#writeToAll(cluster, ["unused-0"]);
    await this.#transact(cluster);
    await this.#commitGroups(cluster, 4);
    const producer = await openProducer(cluster, { "transactional.id": "payer-0", "transaction.timeout.ms": 900_000 });
    await producer.begin();
    await this.#send(producer, "payments-0", { isAborted: true });
    await producer.close();
  }

  /** Each topic is `{ assignment, config }`, by name. */
  async create(cluster, topics) {
    await createTopics(
      cluster,
      Object.entries(topics).map(([name, topic]) => ({ name, ...topic })),
    );
    for (const [topic, { assignment, config }] of Object.entries(topics)) {
      this.settings[topic] = config;
      for (const [partition, replicas] of assignment.entries())
        this.partitions[`${topic}-${partition}`] = { replicas, startOffset: 0, records: [] };
    }
  }

  /** Checks a running cluster against the history, adds new writes of every kind, and checks those too. */
  async assertServedBy(cluster) {
    const states = await this.#untilAllInSync(cluster);
    const internal = Object.entries(INTERNAL_PARTITIONS).flatMap(([topic, count]) =>
      Array.from({ length: count }, (_, partition) => [`${topic}-${partition}`, cluster.brokerIds]),
    );
    const expected = Object.entries(this.partitions).map(([name, { replicas }]) => [name, replicas]);
    assert.deepEqual(
      Object.fromEntries(Object.entries(states).map(([name, { replicas }]) => [name, replicas.toSorted()])),
      Object.fromEntries([...internal, ...expected].map(([name, replicas]) => [name, replicas.toSorted()])),
      "the partitions and their replicas",
    );
    for (const topic of Object.keys(INTERNAL_PARTITIONS))
      assert.equal((await topicSettings(cluster, topic))["cleanup.policy"], "compact", topic);
    await this.#untilRetentionHasRun(cluster);

    for (const [group, offset] of Object.entries(this.groups)) {
      const [first] = await consume(cluster, "orders-0", "read_committed", { "group.id": group });
      assert.equal(first?.offset, offset, `where the group ${group} resumes`);
    }
    const usedIds = await this.#producerIdsOnDisk(cluster);
    await this.#writeToAll(cluster);
    await this.#transact(cluster);
    await this.#commitGroups(cluster, 2);
    const { batches } = await scan(cluster.directoryOf(this.partitions["orders-0"].replicas[0], "orders-0"));
    assert.ok(batches.at(-1).producerId >= 0, "the new producer is idempotent");
    assert.ok(!usedIds.has(batches.at(-1).producerId), "a new producer gets an id that no old one had");

    await this.#untilAllInSync(cluster);
    for (const name of Object.keys(this.partitions)) await this.#assertPartition(cluster, name);
  }

  async #assertPartition(cluster, name) {
    const { replicas, startOffset, records } = this.partitions[name];
    const kept = records.filter(({ offset }) => offset >= startOffset);
    assert.deepEqual(contentOf(await consume(cluster, name)), contentOf(kept), `what is served of ${name}`);
    if (records.some(({ isAborted }) => isAborted)) {
      const committed = contentOf(kept.filter(({ isAborted }) => !isAborted));
      // A commit returns before its marker is written.
      const read = await untilTrue(`the last commit to ${name}`, async () => {
        const found = await consume(cluster, name, "read_committed");
        return found.at(-1)?.offset >= committed.at(-1).offset && found;
      });
      assert.deepEqual(contentOf(read), committed, `what is committed of ${name}`);
    }
    for (const id of replicas) {
      const held = (await scan(cluster.directoryOf(id, name))).records.filter(({ offset }) => offset >= startOffset);
      assert.deepEqual(contentOf(held), contentOf(kept), `what node ${id} holds of ${name}`);
    }
  }

  #untilAllInSync(cluster) {
    const topics = [...Object.keys(INTERNAL_PARTITIONS), ...Object.keys(this.settings)];
    let states = {};
    return untilTrue("every replica to be in sync", async () => {
      states = await cluster.describe(topics);
      const all = Object.values(states);
      const isInSync = ({ leader, replicas, isr }) => leader !== null && isr.length === replicas.length;
      return all.length > 0 && all.every(isInSync) && states;
    }).catch((cause) => {
      throw new Error(`${cause.message}: ${JSON.stringify(states)}`, { cause });
    });
  }

  /** A topic with no settings of its own gets an old record, and every broker has to delete it. */
  async #untilRetentionHasRun(cluster) {
    const name = `expiring${this.serial++}-0`;
    await createTopics(cluster, [{ name: split(name).topic, replicas: cluster.brokerIds }]);
    const producer = await openProducer(cluster, { "enable.idempotence": false, acks: "all" });
    await producer.send(name, [this.#nextRecord()]);
    await producer.close();
    const hasDeleted = (id) => {
      const directory = cluster.directoryOf(id, name);
      return directory && fs.readdirSync(directory).some((file) => file.endsWith(".log.deleted"));
    };
    await untilTrue("a retention check on every broker", () => cluster.brokerIds.every(hasDeleted));
  }

  async #producerIdsOnDisk(cluster) {
    const ids = new Set();
    for (const [name, { replicas }] of Object.entries(this.partitions))
      for (const { producerId } of (await scan(cluster.directoryOf(replicas[0], name))).batches) ids.add(producerId);
    return ids;
  }

  #nextRecord() {
    const serial = this.serial++;
    return { key: `key-${serial % 4}`, value: `value-${serial}`, timestamp: Date.now() - 30 * DAY_MS };
  }

  async #send(producer, name, { isAborted = false } = {}) {
    const { records } = this.partitions[name];
    const batch = Array.from({ length: 3 }, () => this.#nextRecord());
    const offsets = await producer.send(name, batch);
    assert.ok(offsets[0] > (records.at(-1)?.offset ?? -1), `${name} gave out offset ${offsets[0]} again`);
    records.push(...batch.map((record, slot) => ({ ...record, offset: offsets[slot], isAborted })));
  }

  async #writeToAll(cluster, except = []) {
    const producer = await openProducer(cluster, { "enable.idempotence": true });
    const names = Object.keys(this.partitions).filter((name) => !except.includes(name));
    for (const name of [...names, ...names]) await this.#send(producer, name);
    await producer.close();
  }

  /** Each producer first aborts what an earlier one of its name left open. The two have different coordinators. */
  async #transact(cluster) {
    for (const id of ["payer-0", "payer-1"]) {
      const producer = await openProducer(cluster, { "transactional.id": id });
      for (const isAborted of [true, false]) {
        await producer.begin();
        await this.#send(producer, "payments-0", { isAborted });
        await producer.sendOffset(id, "orders-0", isAborted ? 0 : (this.groups[id] = (this.groups[id] ?? 0) + 1));
        await (isAborted ? producer.abort() : producer.commit());
      }
      await producer.close();
    }
  }

  /** Their names put one group in each partition of `__consumer_offsets`. */
  async #commitGroups(cluster, firstOffset) {
    for (const slot of [0, 1, 2]) {
      const group = `reader-${slot}`;
      this.groups[group] = firstOffset + slot;
      await commitOffsets(cluster, "orders-0", [this.groups[group]], { "group.id": group });
    }
  }
}
