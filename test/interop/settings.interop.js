import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { BROKER_SETTINGS, IGNORED_TOPIC_SETTINGS, TOPIC_SETTINGS } from "#src/cluster/settings/definitions.js";
import { checkOverrides } from "#src/cluster/settings/overrides.js";
import { decodeProperties } from "#src/codec/files/properties.js";
import { fixturePath } from "../support/fixtures.js";
import { scratchDirectory } from "../support/logs.js";
import { seededRandom } from "../support/random.js";
import { settingsAt, shown } from "../support/settings.js";
import { eventually, startBroker } from "./support/broker.js";
import { configure, createTopics, deleteTopic } from "./support/clients.js";
import { callJava } from "./support/driver.js";
import { LATEST } from "./support/releases.js";

const ask = (method, request) => callJava(LATEST, `Settings.${method}`, request);
const isApache = (name) => !name.startsWith("confluent.");
const NAMES = Object.keys(TOPIC_SETTINGS).filter(isApache);
const REMOVED_IN_4 = ["message.downconversion.enable", "message.format.version", "message.timestamp.difference.max.ms"];

function orElse(attempt, fallback) {
  try {
    return attempt();
  } catch (error) {
    assert.equal(typeof error.problem, "string", error.stack);
    return fallback;
  }
}

test("topic settings have Kafka's names, and its synonyms in its order", async () => {
  const synonyms = await ask("topicSynonyms");
  assert.deepEqual([...NAMES, ...IGNORED_TOPIC_SETTINGS].sort(), [...Object.keys(synonyms), ...REMOVED_IN_4].sort());
  for (const name of NAMES) assert.deepEqual(TOPIC_SETTINGS[name].synonyms, synonyms[name], name);
});

test("a server.properties gives the values that a broker takes from it, defaults included", async (t) => {
  const brokerConfig = path.join(scratchDirectory(t), "server.properties");
  const identity =
    "process.roles=broker\nnode.id=1\ncontroller.listener.names=C\ncontroller.quorum.voters=2@127.0.0.1:1\n";
  for (const lines of [
    "listener.security.protocol.map=C:PLAINTEXT,PLAINTEXT:PLAINTEXT",
    "log.retention.hours=5\nlog.roll.hours = 2 ",
    "log.retention.minutes=7\nlog.retention.hours=5\nlog.roll.hours=2\nlog.roll.ms=99",
    "log.retention.hours=5\nlog.retention.ms=3\nlog.retention.minutes=7",
    "log.retention.hours=-1",
    "log.retention.ms=-5",
    "log.cleanup.policy=compact,delete\nlog.cleaner.min.cleanable.ratio=0.01\nlog.cleaner.delete.retention.ms=+010",
    "compression.type:zstd\ncompression.zstd.level -7\nmessage.max.bytes=5\\\n  000\ntransaction.max.timeout.ms=5",
  ]) {
    fs.writeFileSync(brokerConfig, identity + lines);
    const expected = await ask("effective", { text: identity + lines });
    const { node, topic } = await settingsAt(fixturePath("kafka-2.1.1", "logs", "orders-0"), { brokerConfig });
    for (const name of NAMES) assert.equal(shown(topic, name).value, expected.topic[name], `${name} under ${lines}`);
    for (const name of Object.keys(BROKER_SETTINGS).filter(isApache)) {
      assert.equal(shown(node.broker, name).value, expected.broker[name], name);
    }
  }
});

test("--config takes every value that Kafka takes, and no other number", async () => {
  const values = "-131073 -131072 -2 -1 0 1 3 4 9 10 17 18 22 23 1048576 2147483647 2147483648 0.5 1e-2 1.5 TRUE";
  for (const name of NAMES) {
    for (const value of [...values.split(" "), "9223372036854775807", "9223372036854775808", "compact, delete", ""]) {
      // Releases before 4.0 take much smaller segments.
      if (name === "segment.bytes" && value >= 14 && value < 2 ** 20) continue;
      // To Kafka every negative size is no limit; only -1 may be typed.
      if (name === "retention.bytes" && value < -1) continue;
      const config = { [name]: value };
      const isAccepted = orElse(() => checkOverrides(config).has(name), false);
      assert.equal(isAccepted, await ask("accepts", { config }), `${name}=${value}`);
    }
  }
});

test("a byte order mark hides the first setting from the broker and from kseg", async (t) => {
  const brokerConfig = path.join(scratchDirectory(t), "server.properties");
  const rest = fs.readFileSync(fixturePath("kafka-4.4.0", "server.properties"), "utf8");
  for (const [first, expected] of [
    ["", "604800000"],
    ["# a comment\n", "5000"],
    ["# no longer a comment, so it continues \\\n", "604800000"],
  ]) {
    const text = `\ufeff${first}log.retention.ms=5000\n${rest.replaceAll(/^log\.retention.*/gm, "")}`;
    fs.writeFileSync(brokerConfig, text);
    const { topic } = await settingsAt(fixturePath("kafka-2.1.1", "logs", "orders-0"), { brokerConfig });
    const kafka = await ask("effective", { text });
    assert.deepEqual([shown(topic, "retention.ms").value, kafka.topic["retention.ms"]], [expected, expected]);
  }
});

test("properties are read as Java reads them", async () => {
  const random = seededRandom(1);
  const pieces = [..."ab=: \t\f#!\\\\\\\n\n\rtnu0", "\r\n", "\\u00e9", "\\\n", "log.dirs", "\\\r\n", "\ufeff", "é"];
  for (let round = 0; round < 4000; round++) {
    const lines = Array.from({ length: random.below(16) }, () => random.pick(pieces)).join("");
    // Java makes an empty key of a lone backslash at the very end, and of no other.
    const text = /(^|[\r\n])[ \t\f]*\\[\r\n]?$/.test(lines) ? `${lines}\n\n` : lines;
    const ours = orElse(() => Object.fromEntries(decodeProperties(Buffer.from(text))), null);
    assert.deepEqual(ours, await ask("properties", { text }), JSON.stringify(text));
  }
});

test("the settings on disk are those that the broker reports, through every kind of change", async (t) => {
  const scratch = scratchDirectory(t);
  const logs = path.join(scratch, "logs");
  const properties = { "log.cleanup.policy": "compact", "log.roll.hours": 3, "log.segment.bytes": 5_000_000 };
  const broker = await startBroker(t, LATEST, logs, {
    ...properties,
    "metadata.log.max.record.bytes.between.snapshots": 1024,
  });
  await createTopics(broker, [
    { name: "plain" },
    { name: "tuned", config: { "cleanup.policy": "delete", "retention.ms": 5000, "segment.ms": 60_000 } },
    { name: "reborn", config: { "cleanup.policy": "delete", "retention.bytes": 1 } },
  ]);
  await deleteTopic(broker, "reborn");
  await createTopics(broker, [{ name: "reborn", config: { "compression.type": "uncompressed" } }]);
  await configure(broker, { topic: "tuned" }, { "segment.ms": null, "delete.retention.ms": 7 });
  await configure(broker, { broker: "" }, { "log.retention.ms": 123_456, "log.segment.bytes": 6_000_000 });
  await configure(broker, { broker: "1" }, { "log.retention.ms": 654_321 });
  const describe = (topic) => ask("describe", { address: broker.address, topic });
  await eventually("the last change", async () => (await describe("plain"))["retention.ms"].value === "654321");
  const reported = new Map();
  for (const topic of ["plain", "tuned", "reborn"]) reported.set(topic, await describe(topic));
  await broker.stop();

  const brokerConfig = path.join(scratch, "server.properties");
  fs.writeFileSync(
    brokerConfig,
    Object.entries(properties)
      .map((entry) => entry.join("="))
      .join("\n"),
  );
  const sources = {
    DYNAMIC_TOPIC_CONFIG: "topic",
    DYNAMIC_BROKER_CONFIG: "broker",
    DYNAMIC_DEFAULT_BROKER_CONFIG: "cluster",
  };
  for (const [name, expected] of reported) {
    const { node, topic } = await settingsAt(path.join(logs, `${name}-0`), { brokerConfig });
    assert.deepEqual(node.notes, []);
    assert.ok(topic.isPolicyKnown);
    for (const setting of NAMES) {
      const { value, source } = expected[setting];
      // The harness has static settings of its own, which the file above lacks.
      if (source === "STATIC_BROKER_CONFIG" && topic.sourceOf(setting) === "default") continue;
      assert.equal(shown(topic, setting).value, value, `${setting} of ${name}`);
      if (source in sources) assert.equal(topic.sourceOf(setting), sources[source], `${setting} of ${name}`);
    }
    assert.equal(topic.get("cleanup.policy").compact, name !== "tuned");
  }
  const unaided = await settingsAt(path.join(logs, "plain-0"));
  assert.equal(
    unaided.topic.sourceOf("cleanup.policy"),
    "default",
    "nothing on disk says that this topic is compacted",
  );
});
