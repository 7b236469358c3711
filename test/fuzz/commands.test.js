import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { EXIT } from "#src/cli/exit-codes.js";
import { fileKindOf } from "#src/codec/files/names.js";
import { kseg } from "../support/cli.js";
import { fixturePath } from "../support/fixtures.js";
import { filesOf, scratchDirectory, treeOf } from "../support/logs.js";
import { COMMANDS } from "./invocations.js";
import { mutateFile, rounds } from "./mutations.js";

const SAMPLES = [
  ...["orders-0", "payments-0", "cleaned-0", "__consumer_offsets-0", "__transaction_state-0"].map((name) => [
    "kafka-4.4.0",
    name,
  ]),
  ...["v0-0", "v1-0", "upgraded-0"].map((name) => ["kafka-2.1.1", name]),
  ["kafka-3.9.1", "librdkafka-0"],
  ["kafka-4.4.0-killed", "payments-0"],
];
const MAX_RESIDENT_KIB = 2 ** 20;

/** A log directory with one partition of a fixture, and the metadata log if there is one. Gives its files. */
function restoreSample([fixture, partition], logs) {
  fs.rmSync(logs, { recursive: true, force: true });
  const source = fixturePath(fixture, "logs");
  const isWanted = (name) => [".", partition, "__cluster_metadata-0"].includes(path.dirname(name));
  const names = fs.readdirSync(source, { recursive: true }).sort().filter(isWanted);
  return names
    .filter((name) => fileKindOf(path.basename(name)))
    .map((name) => {
      const file = path.join(logs, name);
      fs.mkdirSync(path.dirname(file), { recursive: true });
      fs.writeFileSync(file, fs.readFileSync(path.join(source, name)));
      return file;
    });
}

/** Picks a kind first, so that the few checkpoints are hit as well as the many segments. */
function damageOne(files, random) {
  const kindOf = (file) => fileKindOf(path.basename(file));
  const kind = random.chance(0.55) ? "log" : random.pick([...new Set(files.map(kindOf))]);
  const file = random.pick(files.filter((candidate) => kindOf(candidate) === kind));
  const bytes = mutateFile(kind, fs.readFileSync(file), random);
  if (random.chance(0.05)) fs.rmSync(file);
  else fs.writeFileSync(file, bytes);
  return file;
}

function filesIn(logs) {
  const { ".lock": _, ...files } = treeOf(logs);
  return files;
}

for (const command of COMMANDS) {
  test(`${command.name} meets damage without a crash, and changes nothing when it only reads or refuses`, async (t) => {
    const logs = path.join(scratchDirectory(t), "logs");
    let understood = 0;
    for (const { random, label } of rounds(40)) {
      const sample = random.pick(SAMPLES);
      const file = damageOne(restoreSample(sample, logs), random);
      const partition = path.join(logs, sample[1]);
      const before = filesIn(logs);
      // A command line that makes no sense ends before it reads, so another is tried.
      for (let attempt = 0; attempt < 8; attempt++) {
        const target = random.pick(command.targets({ file, partition, logs }));
        const switches = command.switches.filter(() => random.chance(Math.min(0.4, 2 / command.switches.length)));
        const line = command.line(target, [...random.pick(command.flagSets), ...switches]);
        const { status, stdout, stderr } = await kseg(line);
        const story = `${label}: with ${file} damaged, kseg ${line.join(" ")}\n${stderr}`;
        assert.notEqual(status, EXIT.bug, story);
        assert.ok(!stderr.includes("\x1b"), story);
        if (switches.includes("--json")) assert.doesNotThrow(() => parseDocumentOrLines(stdout), story);
        const wasRefused = status === EXIT.usage || status === EXIT.refused;
        if (wasRefused || !command.writes) assert.deepEqual(filesIn(logs), before, story);
        if (status === EXIT.usage) continue;
        understood++;
        break;
      }
    }
    assert.ok(understood > 0, `no command line suits ${command.name}: add its flags to invocations.js`);
    assert.ok(process.resourceUsage().maxRSS < MAX_RESIDENT_KIB);
  });
}

test("what recompress accepts, damaged or not, reads the same afterwards", async (t) => {
  const logs = path.join(scratchDirectory(t), "logs");
  let accepted = 0;
  for (const { random, label } of rounds(30)) {
    const sample = random.pick(SAMPLES);
    const partition = path.join(logs, sample[1]);
    damageOne(restoreSample(sample, logs), random);
    const records = async () => (await kseg(["dump", partition, "--control", "--json"])).stdout;
    const before = await records();
    const { status } = await kseg(["recompress", partition, "--codec", random.pick(["none", "lz4"]), "--execute"]);
    if (status === EXIT.ok) accepted++;
    assert.equal(await records(), before, label);
  }
  assert.ok(accepted > 0);
});

test("whatever the damage, one salvage leaves nothing for a second, and undo brings the logs back", async (t) => {
  const [logs, backup] = ["logs", "backup"].map((name) => path.join(scratchDirectory(t), name));
  for (const { random, label } of rounds(30)) {
    const sample = random.pick(SAMPLES);
    const partition = path.join(logs, sample[1]);
    const files = restoreSample(sample, logs).filter((file) => !file.includes("__cluster_metadata"));
    const damaged = [];
    for (let count = 0; count < 3; count++) {
      const sound = files.filter((file) => !damaged.includes(file));
      if (sound.some((file) => file.endsWith(".log"))) damaged.push(damageOne(sound, random));
    }
    const logsOf = () => filesOf(partition).map((file) => [file, fs.readFileSync(file, "latin1")]);
    const before = logsOf();
    const salvage = ["repair", partition, "--salvage", "--overlap", random.pick(["earlier", "later"]), "--json"];
    const first = await kseg([...salvage, "--backup", backup, "--execute"]);
    const story = `${label}: with ${damaged} damaged, ${salvage.join(" ")}\n${first.stderr}`;
    assert.notEqual(first.status, EXIT.bug, story);
    const { outcome, reason } = JSON.parse(first.stdout).partitions[0];
    if (outcome === "refused") assert.match(reason.code, /unsafe|too-large/, story);
    if (outcome !== "done") continue;
    const { partitions, remaining } = JSON.parse((await kseg(salvage)).stdout);
    assert.deepEqual([partitions[0].details.fixes, partitions[0].details.losses], [[], []], story);
    assert.deepEqual(
      remaining.filter(({ command }) => command?.startsWith("kseg")),
      [],
      story,
    );
    const undone = await kseg(["undo", backup, "--execute"]);
    assert.equal(undone.status, EXIT.ok, story + undone.stderr);
    assert.deepEqual(logsOf(), before, story);
    fs.rmSync(backup, { recursive: true });
  }
});

function parseDocumentOrLines(text) {
  const documents = text.startsWith("{\n") ? [text] : text.split("\n").filter(Boolean);
  return documents.map((document) => JSON.parse(document));
}
