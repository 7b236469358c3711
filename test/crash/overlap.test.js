// The sweep judges overlapped work only if the twin models it, and if the scenarios lead to it.
import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { kseg } from "../support/cli.js";
import { writeLogDirectory } from "./support/log-directories.js";
import { MemoryDisk } from "./support/memory-disk.js";
import { powerCuts } from "./support/power-cut.js";
import { SCENARIOS } from "./support/scenarios.js";
import { BROKER } from "./support/trees.js";
import { diskOf, LOGS } from "./support/trials.js";

const namesThatSurvive = (disk) =>
  disk.list("/").filter((name) => [...powerCuts(disk, 4)].every((cut) => cut.disk.stat(`/${name}`)));

test("the twin's sync takes effect only at its end, and only for what came before its start", async () => {
  const disk = new MemoryDisk();
  const file = disk.create("/early", BROKER);
  file.write(Buffer.from("data"), 0);
  const syncs = [file.syncAndClose(), disk.syncDirectoryAsync("/")];
  disk.create("/late", BROKER).close();
  assert.deepEqual(namesThatSurvive(disk), []);
  const sizes = () => new Set([...powerCuts(disk, 4)].map((cut) => cut.disk.stat("/early")?.size));
  assert.ok(sizes().has(0));
  await Promise.all(syncs);
  assert.deepEqual(namesThatSurvive(disk), ["early"]);
  assert.deepEqual(sizes(), new Set([4]));
});

/** The most partitions, and the most logs of one partition, that were being synced at one time. */
async function mostAtOnce(name, flags = [], freeBytes = undefined) {
  const scenario = SCENARIOS.find((one) => one.name === name);
  const disk = diskOf({ ...scenario, freeBytes });
  const most = { partitions: 0, logs: 0 };
  const underWay = new Set();
  disk.intercept = (call, file) => {
    if (call === "sync" && file.endsWith(".log.cleaned")) underWay.add(file);
    if (call === "syncEnds") underWay.delete(file);
    const folders = [...underWay].map((log) => path.dirname(log));
    most.partitions = Math.max(most.partitions, new Set(folders).size);
    most.logs = Math.max(most.logs, folders.filter((folder) => folder === folders[0]).length);
  };
  const [command, ...args] = scenario.args;
  const line = [command, path.join(LOGS, scenario.target ?? "t-0"), ...args, ...flags, "--execute"];
  assert.equal((await kseg(line, { disk })).status, 0);
  return most;
}

const SEVERAL = "compact and merge several partitions at once";

test("the sweep's scenarios overlap partitions, and segments of one", async () => {
  assert.ok((await mostAtOnce(SEVERAL)).partitions > 1);
  assert.ok((await mostAtOnce("compact and join, before a value and its tombstone that both go")).logs > 1);
});

test("nothing overlaps on a nearly full disk or under a throttle", async () => {
  assert.deepEqual(await mostAtOnce(SEVERAL, [], 100_000), { partitions: 1, logs: 1 });
  assert.deepEqual(await mostAtOnce(SEVERAL, ["--throttle", "1GiB"]), { partitions: 1, logs: 1 });
});

test("however slow the syncs are, many partitions of many segments keep few files open", async () => {
  const segments = Array.from({ length: 16 }, (_, slot) => `7: a=${slot} | 7: ABORT`);
  const partitions = Object.fromEntries(Array.from({ length: 16 }, (_, number) => [`t-${number}`, segments]));
  const disk = diskOf({ write: (logs) => writeLogDirectory(logs, partitions) });
  // Every partition gets to stage all it can before a file's sync ends.
  let [open, most] = [0, 0];
  const slowDisk = setTimeout(1000);
  const create = disk.create.bind(disk);
  disk.create = (...args) => {
    const file = create(...args);
    async function syncAndClose() {
      most = Math.max(most, ++open);
      await slowDisk;
      await file.syncAndClose();
      open--;
    }
    return { ...file, syncAndClose };
  };
  assert.equal((await kseg(["recompress", LOGS, "--codec", "gzip", "--execute"], { disk })).status, 0);
  assert.ok(most > 16 && most <= 256, `${most} files were open`);
});
