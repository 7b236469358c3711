// docs/ansible/rolling-pass.yml on a cluster that is in use. It needs Ansible, curl and kcat besides what test/interop needs.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../interop/support/broker.js";
import { consume, openProducer } from "../interop/support/clients.js";
import { dumpJson } from "../support/cli.js";
import { scratchDirectory } from "../support/logs.js";
import { startCluster } from "./cluster.js";
import { play } from "./play.js";

const PARTITIONS = ["accounts-0", "accounts-1", "accounts-2"];
const ONE_AT_A_TIME = ["stop 1", "start 1", "stop 2", "start 2", "stop 3", "start 3"];
const KEYS = 50;

/** Gives the exit code, the output, and the stops and starts that it caused. */
async function playOn(cluster, directory, ksegArguments) {
  const inventory = path.join(directory, "inventory.json");
  fs.writeFileSync(inventory, JSON.stringify(cluster.inventory));
  const outcome = await play("rolling-pass", inventory, { kseg_arguments: ksegArguments });
  return { ...outcome, actions: cluster.actions.splice(0) };
}

/** Writes to every partition until `work` is done, adding "partition offset key value" to `acknowledged`. */
async function whileProducing(producer, acknowledged, work) {
  let working = true;
  const result = work().finally(() => (working = false));
  do {
    for (const name of PARTITIONS) {
      const records = Array.from({ length: 20 }, (_, index) => acknowledged.length + index).map((serial) => ({
        key: `account-${serial % KEYS}`,
        value: `balance-${serial}`,
      }));
      const offsets = await producer.send(name, records);
      acknowledged.push(...records.map(({ key, value }, index) => `${name} ${offsets[index]} ${key} ${value}`));
    }
    await sleep(500);
  } while (working);
  return result;
}

/** A consumer that stays connected throughout. */
function follow(t, { address }) {
  const kcat = spawn("kcat", ["-CEuq", "-b", address, "-t", "accounts", "-o", "beginning", "-f", "%t-%p %o %k %s\n"], {
    stdio: ["ignore", "pipe", "ignore"],
  });
  t.after(() => kcat.kill("SIGKILL"));
  const seen = [];
  createInterface({ input: kcat.stdout }).on("line", (line) => seen.push(line));
  return seen;
}

/** What a new consumer gets once each broker leads one partition again, and so serves what kseg wrote there. */
async function served(cluster) {
  await eventually("the preferred leaders", () => {
    const leaders = cluster.topics(["--describe", "--topic", "accounts"]).match(/Leader: \d/g);
    return new Set(leaders).size === PARTITIONS.length;
  });
  const lines = [];
  for (const name of PARTITIONS) {
    for (const { offset, key, value } of await consume(cluster, name)) lines.push(`${name} ${offset} ${key} ${value}`);
  }
  return lines;
}

/** Each key's last line in each partition. */
const latestOf = (lines) => new Map(lines.map((line) => [line.replace(/ \d+ (\S+) .*/, " $1"), line]));

test("a rolling pass over three brokers", async (t) => {
  const directory = scratchDirectory(t);
  const cluster = await startCluster(t, directory);
  // Segments close quickly, and the brokers' own cleaners leave them to kseg.
  const settings = ["cleanup.policy=compact", "segment.ms=15000", "min.cleanable.dirty.ratio=1"];
  cluster.topics([
    ..."--create --topic accounts --replica-assignment 1:2:3,2:3:1,3:1:2".split(" "),
    ...settings.flatMap((setting) => ["--config", setting]),
  ]);
  const producer = await openProducer(cluster, { acks: "all" });
  const acknowledged = [];
  await whileProducing(producer, acknowledged, () => sleep(3000));
  const seen = follow(t, cluster);

  async function roll(ksegArguments) {
    const run = await whileProducing(producer, acknowledged, () => playOn(cluster, directory, ksegArguments));
    assert.equal(run.status, 0, run.output);
    assert.deepEqual(run.actions, ONE_AT_A_TIME);
    await eventually("the consumer to catch up", () => seen.length >= acknowledged.length);
    assert.deepEqual(seen.toSorted(), acknowledged.toSorted());
    t.diagnostic(`${ksegArguments[0]}: ${run.output.match(/\d+ partitions went from .* bytes/g).join("; ")}`);
    t.diagnostic(`${acknowledged.length} records acknowledged and consumed so far`);
  }

  await t.test("stops no broker for a command that would be refused", async () => {
    for (const [flags, complaint] of [
      [["--codec", "brotli"], /Allowed choices/],
      [["--codec", "zstd", "--max-batch-size", "100"], /refused/],
    ]) {
      const run = await playOn(cluster, directory, ["recompress", "--topic", "accounts", ...flags]);
      assert.notEqual(run.status, 0);
      assert.match(run.output, complaint);
      assert.deepEqual(run.actions, []);
    }
  });

  await t.test("recompresses every replica, and loses nothing", async () => {
    await roll(["recompress", "--topic", "accounts", "--codec", "zstd"]);
    assert.deepEqual((await served(cluster)).toSorted(), acknowledged.toSorted());
    for (const replica of cluster.logDirectories.flatMap((logs) => PARTITIONS.map((name) => path.join(logs, name)))) {
      const [first] = await dumpJson([replica, "--limit", 1]);
      assert.equal(first.codec, "zstd", replica);
    }
  });

  await t.test("compacts every replica, and keeps each key's latest value", async () => {
    const before = acknowledged.length;
    await roll(["compact", "--topic", "accounts"]);
    const left = await served(cluster);
    assert.deepEqual(latestOf(left), latestOf(acknowledged));
    assert.ok(acknowledged.length - left.length > before / 2, `${left.length} of ${acknowledged.length} are left`);
  });
});
