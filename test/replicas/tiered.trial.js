// A broker whose older segments are in remote storage, which deletes those that its local files no longer account for.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { eventually, startBroker } from "../interop/support/broker.js";
import { createTopics, deleteRecords } from "../interop/support/clients.js";
import { trialDirectory } from "../interop/support/cluster.js";
import { compiledClassPath } from "../interop/support/releases.js";
import { filesOf } from "../support/logs.js";
import { run } from "./support/advice.js";
import { SharedOutages } from "./support/outage.js";
import { append, baseOffsetOf, RELEASE, range, SEGMENT_RECORDS, SMALL_SEGMENTS, served } from "./support/topics.js";

const STORAGE_SOURCES = fileURLToPath(new URL("java", import.meta.url));
const TIERED = { ...SMALL_SEGMENTS, "remote.storage.enable": true, "local.retention.bytes": 3000 };
const END = 190;
const LOCAL_START = 150;
const REMOTE_SEGMENTS = 12;
const REFUSED = 3;

const tieredBroker = (root) => ({
  // Apart from the logs, so that the topics' settings are known only to a command that is told where they are.
  "metadata.log.dir": path.join(root, "metadata"),
  "remote.log.storage.system.enable": true,
  "remote.log.storage.manager.class.name": "FolderStorage",
  "remote.log.storage.manager.class.path": compiledClassPath(RELEASE, [STORAGE_SOURCES]).split(path.delimiter)[0],
  "rsm.config.folder": path.join(root, "remote"),
  "remote.log.metadata.manager.listener.name": "PLAINTEXT",
  "remote.log.manager.task.interval.ms": 500,
  "rlmm.config.remote.log.metadata.topic.replication.factor": 1,
  "rlmm.config.remote.log.metadata.topic.num.partitions": 1,
  "rlmm.config.remote.log.metadata.topic.min.isr": 1,
  "log.initial.task.delay.ms": 0,
  "log.retention.check.interval.ms": 500,
});

const epochsFile = (directory) => path.join(directory, "leader-epoch-checkpoint");

/** Each gets the partition's directory and a way to run kseg on it, and gives the log's end if it lowered that. */
const CHANGES = {
  retain(_, kseg) {
    kseg("retain", "--retention-bytes", 1, "--execute");
  },
  "truncate --before"(_, kseg) {
    kseg("truncate", "--before", 170, "--execute");
  },
  "truncate --after": (_, kseg) => (kseg("truncate", "--after", 184, "--execute").status === 0 ? 185 : END),
  "repair of a torn tail"(directory, kseg) {
    fs.appendFileSync(filesOf(directory).at(-1), Buffer.alloc(7));
    assert.equal(kseg("repair", "--execute").status, 0);
  },
  "repair of garbled epochs"(directory, kseg) {
    const replicasCopy = fs.readFileSync(epochsFile(directory));
    fs.writeFileSync(epochsFile(directory), "garbled");
    if (kseg("repair", "--execute").status !== 0) fs.writeFileSync(epochsFile(directory), replicasCopy);
  },
};

test(`a tiered broker of Kafka ${RELEASE}`, { concurrency: true }, async (t) => {
  const root = trialDirectory();
  const broker = await startBroker(t, RELEASE, path.join(root, "logs"), tieredBroker(root));
  const outages = new SharedOutages({ stop: () => broker.stop(), start: () => broker.start() });
  const localDirectory = (name) => path.join(broker.logDirectory, name);
  // A copy that a stop has interrupted is made again, so a segment can be there twice.
  const remoteSegments = (name) => [...new Set(filesOf(path.join(root, "remote", name)).map(baseOffsetOf))];
  const localStart = (name) => baseOffsetOf(filesOf(localDirectory(name))[0]);

  /** The first half is written in an epoch that ends up in remote storage alone. */
  async function writeTieredTopic(topic, whileStopped) {
    const name = `${topic}-0`;
    await createTopics(broker, [{ name: topic, config: TIERED }]);
    await append(broker, name);
    await whileStopped(() => {});
    await append(broker, name, END / 2);
    const isOffloaded = () => localStart(name) === LOCAL_START && remoteSegments(name).length === REMOTE_SEGMENTS;
    await eventually(`${name} to be offloaded`, isOffloaded);
    return name;
  }

  /** Asking for the oldest segment to be deleted shows when the broker has run the task that would delete the others. */
  async function assertRemoteSegmentsStay(name, [oldest, ...others], end) {
    assert.deepEqual(await served(broker, name), range(0, end));
    await deleteRecords(broker, name, SEGMENT_RECORDS);
    await eventually("the oldest remote segment to be deleted", () => !remoteSegments(name).includes(oldest));
    assert.deepEqual(await served(broker, name), range(SEGMENT_RECORDS, end));
    assert.deepEqual(remoteSegments(name).slice(0, others.length), others);
  }

  const changeTest = ([title, change], slot, isKnown) =>
    outages.test(
      t,
      `${title} keeps every remote segment, settings ${isKnown ? "known" : "unknown"}`,
      async (whileStopped) => {
        const name = await writeTieredTopic(`${isKnown ? "known" : "unknown"}${slot}`, whileStopped);
        const kseg = (command, ...flags) => {
          const result = run([
            command,
            localDirectory(name),
            ...flags,
            ...(isKnown ? ["--broker-config", broker.configFile] : []),
          ]);
          assert.ok(result.status <= REFUSED && result.status !== 2, result.text);
          if (result.status !== 0) assert.match(result.text, /tiered|remote/i);
          return result;
        };
        const segments = remoteSegments(name);
        const end = await whileStopped(() => change(localDirectory(name), kseg));
        await assertRemoteSegmentsStay(name, segments, end ?? END);
      },
    );

  await Promise.all([
    ...Object.entries(CHANGES).flatMap((change, slot) =>
      [true, false].map((isKnown) => changeTest(change, slot, isKnown)),
    ),

    outages.test(t, "lookup and stats tell the log start from the local start", async (whileStopped) => {
      const name = await writeTieredTopic("read", whileStopped);
      const [lookup, stats] = await whileStopped(() => [
        run(["lookup", localDirectory(name), "--offset", 20]),
        run(["stats", localDirectory(name)]),
      ]);
      assert.deepEqual(await served(broker, name), range(0, END));
      assert.match(lookup.text, /remote storage|tiered/);
      assert.match(stats.text, /remote storage|tiered/);
    }),
  ]);
});
