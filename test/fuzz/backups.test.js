import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { EXIT } from "#src/cli/exit-codes.js";
import { fileKindOf } from "#src/codec/files/names.js";
import { SCENARIOS } from "../crash/support/scenarios.js";
import { childrenOf, listingOf } from "../crash/support/trees.js";
import { BACKUP, LOGS, trialOf } from "../crash/support/trials.js";
import { kseg } from "../support/cli.js";
import { mutate, mutateFile, rounds } from "./mutations.js";

const FOLDER = path.join(BACKUP, "t-0");
const MANIFEST = "kseg-backup.json";
const ODD_VALUES = [
  undefined,
  null,
  true,
  -1,
  0,
  1.5,
  7,
  2 ** 53,
  1e300,
  "",
  "/",
  "..",
  "../x",
  "\x1b[2J",
  LOGS,
  [],
  {},
];

/** Keeps it valid JSON, with one value anywhere in it replaced, by a sibling's or by an odd one. */
function mutateJson(bytes, random) {
  const document = JSON.parse(bytes);
  let parent = document;
  let key = random.pick(Object.keys(parent));
  while (typeof parent[key] === "object" && Object.keys(parent[key]).length > 0 && random.chance(0.85)) {
    parent = parent[key];
    key = random.pick(Object.keys(parent));
  }
  parent[key] = random.pick(random.chance(0.3) ? Object.values(parent) : ODD_VALUES);
  return Buffer.from(JSON.stringify(document));
}

const isDeletedUnread = (disk, name) =>
  name.endsWith(".log") &&
  !JSON.parse(childrenOf(disk, FOLDER).get(MANIFEST).data.bytes).files.find((file) => file.name === name).checksums;

test("undo meets a damaged backup without a crash, and either refuses it or restores the original", async () => {
  const names = ["compact transactions", "retain by size", "truncate the tail between aborted transactions"];
  const trials = await Promise.all(
    SCENARIOS.filter(({ name }) => names.includes(name)).map((it) => trialOf(it, "undo")),
  );
  assert.equal(trials.length, names.length);
  const logsOf = (disk) => Object.entries(listingOf(disk, LOGS)).filter(([name]) => name.endsWith(".log"));
  for (const { random, label } of rounds(200)) {
    const { start, end } = random.pick(trials);
    const disk = start.copy();
    const files = childrenOf(disk, FOLDER);
    const name = random.chance(0.7) ? MANIFEST : random.pick([...files.keys()]);
    const { data, ...ownership } = files.get(name);
    const bytes =
      name === MANIFEST
        ? (random.chance(0.8) ? mutateJson : mutate)(data.bytes, random)
        : mutateFile(fileKindOf(name), data.bytes, random);
    disk.unlink(path.join(FOLDER, name));
    const file = disk.create(path.join(FOLDER, name), ownership);
    file.write(bytes, 0);
    file.setMtime(data.mtimeMicros);

    const { status, stderr } = await kseg(["undo", BACKUP, "--execute"], { disk });
    const story = `${label}: with ${name} damaged, exit ${status}\n${stderr}${name === MANIFEST ? bytes : ""}`;
    assert.notEqual(status, EXIT.bug, story);
    assert.ok(!stderr.includes("\x1b"), story);
    if (status !== EXIT.ok) assert.deepEqual(listingOf(disk, LOGS), listingOf(start, LOGS), story);
    else if (name === MANIFEST || !isDeletedUnread(start, name)) assert.deepEqual(logsOf(disk), logsOf(end), story);
  }
});
