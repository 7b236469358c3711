// Hands each distinct state that the sweep leaves to Kafka's own loaders, with no second run of kseg in between.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, test } from "node:test";
import { startUp } from "../crash/support/broker-model.js";
import { NOW_MS } from "../crash/support/log-directories.js";
import { SCENARIOS } from "../crash/support/scenarios.js";
import { BrokenPromise, EFFORTS, Sweep } from "../crash/support/sweep.js";
import { exportTree, listingOf } from "../crash/support/trees.js";
import { judgeBetween, LOGS, modesOf, OUTPUT, releasesFor, trialOf } from "../crash/support/trials.js";
import { scratchDirectory } from "../support/logs.js";
import { loadLogDirectory } from "./support/library.js";

// Kafka would otherwise map 20 MiB of indexes for each segment that it recovers.
const OPTIONS = { now: NOW_MS, config: { "segment.index.bytes": 1200 } };
// Kafka syncs at each of its tens of thousands of loads, which costs nothing in memory.
if (fs.existsSync("/dev/shm")) process.env.TMPDIR = "/dev/shm";
const counts = { states: 0, loads: 0 };

/** What a release makes of a directory, in the model's shape. Kafka's loader does not look at the cleaner's checkpoint. */
async function load(release, disk, directory, scratch) {
  const copy = path.join(scratch, release);
  exportTree(disk, directory, copy);
  try {
    const partitions = await loadLogDirectory(release, copy, OPTIONS);
    counts.loads++;
    for (const view of Object.values(partitions)) {
      for (const record of [...view.uncommitted, ...view.committed]) record.key = JSON.stringify(record.key);
    }
    return { partitions };
  } finally {
    fs.rmSync(copy, { recursive: true });
  }
}

function outlineOf({ partitions }) {
  const offsets = (records) => records.map(({ offset }) => offset).join();
  return Object.entries(partitions).map(([name, { logStartOffset, logEndOffset, uncommitted, committed }]) => ({
    name,
    logStartOffset,
    logEndOffset,
    uncommitted: offsets(uncommitted),
    committed: offsets(committed),
  }));
}

const holdsSegment = (disk, baseOffset) =>
  Object.keys(listingOf(disk, LOGS)).some(
    (name) => name.includes(`${String(baseOffset).padStart(20, "0")}.log`) && !name.endsWith(".cleaned"),
  );

/** Gives a check of one state. A copy has to hold whole partitions or none, and all else has to keep the promises. */
async function judgeOf(release, scenario, trial, scratch) {
  const directory = trial.judged === OUTPUT ? OUTPUT : LOGS;
  const loadFrom = (disk) => load(release, disk, directory, scratch);
  const end = directory === LOGS ? undefined : await loadFrom(trial.end);
  const isSound = (disk) => startUp(release, disk, directory).problems.length === 0;
  let brokenBy = ({ partitions }) =>
    Object.keys(partitions)
      .filter((name) => JSON.stringify(partitions[name]) !== JSON.stringify(end.partitions[name]))
      .map((name) => `${name} is not whole`);
  if (directory === LOGS) {
    const isComparable = isSound(trial.start) && isSound(trial.end);
    brokenBy = isComparable ? judgeBetween(await loadFrom(trial.start), await loadFrom(trial.end), scenario) : () => [];
  }
  return async (state) => {
    // The sweep has shown that such a state holds no fault but those that the command was to mend. Kafka may fail on them.
    if (!isSound(state.disk)) return;
    try {
      const loaded = await loadFrom(state.disk);
      assert.deepEqual(brokenBy(loaded), []);
      // The model takes a transaction whose marker is in a missing segment for open, where a broker believes its snapshot.
      if (scenario.lacksSegment && directory === LOGS && !holdsSegment(state.disk, scenario.lacksSegment)) return;
      // The sweep has held the model's view to the promises, also where Kafka cannot load what the command began with.
      assert.deepEqual(outlineOf(loaded), outlineOf(startUp(release, state.disk, directory)));
    } catch (error) {
      throw new BrokenPromise(state, { message: `Kafka ${release}: ${error.message}` });
    }
  };
}

/** A broker deletes or overwrites staged files unread, so states that differ only in what those hold are one. */
const keyOf = (listing) => listing.replace(/(\.(?:cleaned|tmp)"):"[^"]*"/g, "$1");

// The cluster and restore trials start whole brokers on what `move` and `restore` leave. The other two change no log.
const LEFT_OUT = ["move", "restore", "set-aside", "export"];

for (const scenario of SCENARIOS.filter(({ args }) => !LEFT_OUT.includes(args?.[0]))) {
  test(scenario.name, async (t) => {
    const scratch = scratchDirectory(t);
    const seen = new Set();
    for (const mode of modesOf(scenario)) {
      const trial = await trialOf(scenario, mode);
      const { judged } = await new Sweep(trial, EFFORTS[process.env.KSEG_SWEEP ?? "quick"]).run();
      const states = [...judged].filter(([listing]) => !seen.has(keyOf(listing)) && seen.add(keyOf(listing)));
      counts.states += states.length;
      const checkWith = async (release) => {
        const judge = await judgeOf(release, scenario, trial, scratch);
        for (const [, state] of states) await judge(state);
      };
      for (const { reason } of await Promise.allSettled(releasesFor(trial.start).map(checkWith)))
        if (reason) throw reason;
    }
  });
}

after(() => console.log(`${counts.states} distinct states, ${counts.loads} loads by Kafka`));
