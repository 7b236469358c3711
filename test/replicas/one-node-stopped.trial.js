// Changes to a follower while the other two nodes run, judged after it has rejoined and has led.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { eventually } from "../interop/support/broker.js";
import { configure, consume, createTopics, produce } from "../interop/support/clients.js";
import { Cluster, IDS, trialDirectory } from "../interop/support/cluster.js";
import { driverClassPath, LATEST, QUICK_JVM } from "../interop/support/releases.js";
import { filesOf } from "../support/logs.js";
import { carryOut, followVerify, run } from "./support/advice.js";
import { SharedOutages } from "./support/outage.js";
import {
  ALL,
  append,
  assertAfterLeading,
  baseOffsetOf,
  damageBatch,
  moveToSecondDisk,
  RELEASE,
  range,
  SMALL_SEGMENTS,
  segmentsOf,
  served,
  writeTopic,
} from "./support/topics.js";

const NODE = 3;
const SALVAGED_WITH_LOSS = 4;
const DAY_MS = 86_400_000;
const MOVE_RATE = "replica.alter.log.dirs.io.max.bytes.per.second";
const SETTINGS = { "log.retention.ms": 7 * DAY_MS, "log.segment.delete.delay.ms": DAY_MS };
const COMPACTED = { "cleanup.policy": "compact" };
/** The active segment, and the last record of each key before it. */
const AFTER_COMPACTION = range(80, 95);

const without = (first, end) => ALL.filter((offset) => offset < first || offset >= end);

const warningsOf = (args) => JSON.parse(run([...args, "--json"]).stdout).partitions[0].warnings.join("\n");

/** What Kafka's Java consumer answers when the library of a codec is not installed. */
function consumeWithout(library, { address }, topic) {
  const jars = driverClassPath(LATEST)
    .split(path.delimiter)
    .filter((jar) => !path.basename(jar).includes(library));
  const input = `${JSON.stringify({ call: "Consumers.consume", address, topic, partition: 0 })}\n`;
  const java = [...QUICK_JVM, "-cp", jars.join(path.delimiter), "Driver"];
  return JSON.parse(spawnSync("java", java, { input, encoding: "utf8" }).stdout);
}

test(`one of three nodes of Kafka ${RELEASE} is stopped`, { concurrency: true }, async (t) => {
  const root = trialDirectory();
  const cluster = await Cluster.start(t, RELEASE, root, { settings: SETTINGS });
  const outages = new SharedOutages({ stop: () => cluster.stop([NODE]), start: () => cluster.start([NODE]) });
  const replica = (name) => cluster.directoryOf(NODE, name);
  const brokerConfig = ["--broker-config", cluster.node(NODE).configFile];
  const tests = [];
  const row = (title, body) => tests.push(outages.test(t, title, body));

  for (const [place, offset] of Object.entries({ "a closed segment": 35, "the first batch": 0 })) {
    row(`verify's advice for a flipped bit in ${place} loses nothing`, async (whileStopped) => {
      const name = await writeTopic(cluster, `flipped-${offset}`);
      await whileStopped(() => {
        damageBatch(replica(name), offset);
        assert.match(
          run(["verify", replica(name)]).text,
          /--refetch.*--salvage|--salvage` only if|\$ kseg verify .* --broker-config/,
        );
        followVerify([replica(name), ...brokerConfig], path.join(root, name));
      });
      await assertAfterLeading(cluster, NODE, name);
    });
  }

  row("verify's advice for a missing segment loses nothing", async (whileStopped) => {
    const name = await writeTopic(cluster, "segment-gone");
    await whileStopped(() => {
      fs.rmSync(filesOf(replica(name))[2]);
      followVerify([replica(name), ...brokerConfig], path.join(root, name));
    });
    await assertAfterLeading(cluster, NODE, name);
  });

  row("verify's advice brings back no key whose tombstone the leader has cleaned away", async (whileStopped) => {
    await createTopics(cluster, [{ name: "deleted-key", replicas: IDS, config: { ...SMALL_SEGMENTS, ...COMPACTED } }]);
    const name = "deleted-key-0";
    const write = (record) => produce(cluster, name, [{ key: "deleted", ...record }]);
    const hasKey = async () => (await consume(cluster, name)).some(({ key }) => key === "deleted");
    await cluster.untilInSync(name);
    await write({ value: "old" });
    await append(cluster, name, 1);
    await write({ value: null });
    await append(cluster, name, 97);
    await whileStopped(async () => {
      await configure(cluster, { topic: "deleted-key" }, { "min.cleanable.dirty.ratio": 0, "delete.retention.ms": 0 });
      // It takes two passes of the cleaner, and each needs a new segment.
      await eventually("the leader to remove the tombstone", async () => {
        await produce(cluster, name, [{ key: "filler", value: ".".repeat(1000) }]);
        return !(await hasKey());
      });
      damageBatch(replica(name), 36);
      followVerify([replica(name), ...brokerConfig], path.join(root, name));
    });
    await cluster.lead(NODE, name);
    await produce(cluster, name, [{ key: "one more" }]);
    assert.equal(await hasKey(), false);
  });

  row("repair --salvage leaves a hole, and its plan names the better fix", async (whileStopped) => {
    const name = await writeTopic(cluster, "salvaged");
    const plan = await whileStopped(() => {
      damageBatch(replica(name), 35);
      return carryOut(run(["repair", replica(name), "--salvage", "--no-backup"]), SALVAGED_WITH_LOSS);
    });
    await assertAfterLeading(cluster, NODE, name, { serves: without(35, 40) });
    assert.match(plan, /never fetches/);
    assert.match(plan, /--refetch/);
  });

  for (const [command, ...flags] of [
    ["retain", "--retention-bytes", 3500, "--retention-ms", -1],
    ["truncate", "--before", 45],
  ]) {
    row(`${command} ${flags[0]} raises the log start of every replica, as its plan says`, async (whileStopped) => {
      const name = await writeTopic(cluster, `head-${command}`);
      const plan = await whileStopped(() => carryOut(run([command, replica(name), ...flags, ...brokerConfig])));
      await cluster.lead(NODE, name);
      const firstSegment = (id) => baseOffsetOf(filesOf(cluster.directoryOf(id, name))[0]);
      await eventually("the others to delete segments", () => firstSegment(1) === 45 && firstSegment(2) === 45);
      assert.deepEqual(await served(cluster, name), range(45, 95));
      assert.match(plan, /(every|all|other) replicas?[^.]* (delete|lose)/i);
      assert.doesNotMatch(plan, /unchanged/);
    });
  }

  row("truncate --after inside a batch leaves a gap, and its plan names a boundary", async (whileStopped) => {
    const name = await writeTopic(cluster, "inside-batch");
    const plan = await whileStopped(() => carryOut(run(["truncate", replica(name), "--after", 21])));
    await assertAfterLeading(cluster, NODE, name, { serves: without(22, 25) });
    assert.match(plan, /inside a batch.*--after 19/);
  });

  row("truncate --after at that boundary loses nothing", async (whileStopped) => {
    const name = await writeTopic(cluster, "at-boundary");
    await whileStopped(() => carryOut(run(["truncate", replica(name), "--after", 19])));
    await assertAfterLeading(cluster, NODE, name);
  });

  row("compact finds the settings of the second disk, or says which flag would", async (whileStopped) => {
    const name = await writeTopic(cluster, "second-disk", COMPACTED);
    await moveToSecondDisk(cluster, NODE, name);
    const disk = cluster.disks(NODE)[1];
    const blind = await whileStopped(() => {
      const texts = [run(["compact", disk]).text, run(["verify", disk, "--topic", "second-disk"]).text];
      assert.match(run(["compact", disk, ...brokerConfig]).text, /second-disk-0 .*--execute/);
      carryOut(run(["compact", ...brokerConfig, "--topic", "second-disk"]));
      return texts;
    });
    await assertAfterLeading(cluster, NODE, name, { serves: AFTER_COMPACTION });
    for (const text of blind) assert.match(text, /--broker-config/);
  });

  row("compact with no known settings warns of each default that removes records", async (whileStopped) => {
    const config = { ...COMPACTED, "min.compaction.lag.ms": 7 * DAY_MS, "min.cleanable.dirty.ratio": 0 };
    const name = await writeTopic(cluster, "lagging", config);
    await moveToSecondDisk(cluster, NODE, name);
    const warnings = await whileStopped(() => {
      assert.doesNotMatch(run(["compact", replica(name), ...brokerConfig]).text, /--execute/);
      const said = warningsOf(["compact", replica(name)]);
      carryOut(run(["compact", replica(name)]));
      return said;
    });
    await assertAfterLeading(cluster, NODE, name, { serves: AFTER_COMPACTION });
    assert.match(warnings, /min\.compaction\.lag\.ms/);
    assert.match(warnings, /delete\.retention\.ms/);
  });

  row("retain ignores a dynamic log.retention.hours, as brokers do", async (whileStopped) => {
    await cluster.configureThroughController({ "log.retention.hours": 1 });
    const name = await writeTopic(cluster, "dynamic-hours");
    const control = await writeTopic(cluster, "expiring");
    await configure(cluster, { topic: "expiring" }, { "retention.ms": 3_600_000 });
    await eventually("retention to run", async () => (await consume(cluster, control)).length === 0);
    const done = await whileStopped(() => run(["retain", replica(name), ...brokerConfig, "--execute"]));
    await assertAfterLeading(cluster, NODE, name);
    assert.equal(done.status, 0, done.text);
  });

  for (const codec of ["lz4", "snappy", "zstd"]) {
    row(`recompress to ${codec} stops a consumer without that codec, as its plan says`, async (whileStopped) => {
      const name = await writeTopic(cluster, codec);
      const plan = await whileStopped(() => carryOut(run(["recompress", replica(name), "--codec", codec])));
      await assertAfterLeading(cluster, NODE, name);
      assert.match(consumeWithout(codec, cluster, codec).error, /NoClassDefFoundError/);
      assert.match(plan, new RegExp(`no ${codec} codec[^.]* stop`));
    });
  }

  row("erase leaves the key in no -future, -delete or -stray copy", async (whileStopped) => {
    // A throttled move still copies one segment every ten seconds, so this topic has many.
    const [moving, stray] = [
      await writeTopic(cluster, "erased", segmentsOf(500)),
      await writeTopic(cluster, "erased-stray"),
    ];
    await whileStopped(() => cluster.assign(stray, [1, 2]));
    const folders = () =>
      cluster
        .disks(NODE)
        .flatMap((disk) => filesOf(disk, ""))
        .filter((folder) => /\/erased[^/]*$/.test(folder));
    const holdsKey = (folder) => filesOf(folder).some((file) => fs.readFileSync(file).includes("key-3"));
    const moveToOtherDisk = () =>
      cluster.moveToDisk(
        NODE,
        moving,
        cluster.disks(NODE).find((disk) => !replica(moving).startsWith(disk)),
      );
    const copyEndingIn = (suffix) => folders().find((folder) => folder.endsWith(suffix));

    await cluster.untilInSync(moving);
    await moveToOtherDisk();
    await eventually("the first move to end", () => copyEndingIn("-delete"));
    await configure(cluster, { broker: NODE }, { [MOVE_RATE]: 1 });
    await moveToOtherDisk();
    await eventually("the second move to stall", () => copyEndingIn("-future") && holdsKey(copyEndingIn("-future")));

    const left = await whileStopped(() => {
      for (const suffix of ["-future", "-delete", "-stray"]) assert.ok(holdsKey(copyEndingIn(suffix)), suffix);
      for (const disk of cluster.disks(NODE)) {
        const done = run(["erase", disk, "--topic", "erased*", "--key", "key-3", "--execute"]);
        assert.equal(done.status, 0, done.text);
      }
      return folders().filter(holdsKey);
    });
    await configure(cluster, { broker: NODE }, { [MOVE_RATE]: null });
    await eventually("the second move to end", () => !copyEndingIn("-future"));
    await assertAfterLeading(cluster, NODE, moving, { serves: ALL.filter((offset) => offset % 10 !== 3) });
    assert.deepEqual(left, []);
  });

  await Promise.all(tests);
});
