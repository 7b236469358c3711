// The sweep can fail: with any one sync of the protocol left out of the source, some promise breaks.
import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { SCENARIOS } from "./support/scenarios.js";
import { BrokenPromise, EFFORTS, Sweep, SYNCS } from "./support/sweep.js";
import { modesOf, trialOf } from "./support/trials.js";

const FIRST_RUN = { ...EFFORTS.quick, failures: 0, reruns: 0, secondRuns: 0, thirdRuns: 0 };
const RERUN = { ...FIRST_RUN, maxCombined: 2, reruns: Infinity };
const KILL_THEN_CUT = { ...FIRST_RUN, secondRuns: Infinity, onlyKills: true };

/** These are missed only by a second run. Searching for the trial that shows it would take minutes. */
const MISSED_LATER = {
  "backup keep 1": ["retain by size: backup", RERUN],
  "kept-logs settle 1": ["erase a key from a partition and from the backup of its compaction: in place", KILL_THEN_CUT],
  "log-directory settle 1": ["compact with room for one segment: in place", KILL_THEN_CUT],
  "locks whileStopped 1": ["restore two ZooKeeper brokers: undo", KILL_THEN_CUT],
  "restore syncAll 1": ["restore two ZooKeeper brokers: in place", KILL_THEN_CUT],
  "output-directory begin 1": ["retain nothing: output", RERUN],
  "output-directory build 1": ["retain nothing: output", RERUN],
  "in-place confirmUnchanged 1": ["retain by size: in place", KILL_THEN_CUT],
  "settle settleLeftovers 1": ["reindex wrong, missing and lost indexes: undo", KILL_THEN_CUT],
};

/** No promise that the sweep checks rests on these. */
const PRECAUTIONS = {
  "partition-files rename 1":
    "keeps Kafka 2.8 from failing on an unfinished copy, which test/interop/crash.interop.js shows",
  "executor roll 1": "spares a broker the recovery of an empty segment",
  "executor putInPlace 1": "keeps snapshots and epochs in step with the log, which a broker would also see to",
  "node-change restore 1": "keeps renamed folders ahead of the release, on a disk where no file is written after them",
  "swap commitReplacement 3": "spares the segment an empty offset index",
  "swap commitIndexes 2": "keeps a power cut from taking back many segments' indexes",
};

/** Functions that only pass a sync on. Each of their callers counts as a sync of its own. */
const RELAYS = new Set([null, "sync", "finishFile", "using", "move"]);

/** The place in kseg that asks for the sync now being made, as `file function line`. */
function currentPlace() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, frames) => frames, stackTraceLimit: 16 });
  const frames = new Error().stack;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  const frame = frames.find((it) => it.getFileName()?.includes("/dist/") && !RELAYS.has(it.getFunctionName()));
  return `${path.basename(frame.getFileName(), ".js")} ${frame.getFunctionName()} ${frame.getLineNumber()}`;
}

/** Each place that syncs, numbered within its function, with the trials that reach it, shortest first. */
async function findSites() {
  const places = new Map();
  for (const scenario of SCENARIOS) {
    for (const mode of modesOf(scenario)) {
      const trial = await trialOf(scenario, mode);
      const entry = { trial, length: 0, name: `${scenario.name}: ${mode}` };
      const intercept = (name) => {
        entry.length++;
        const place = SYNCS.has(name) && currentPlace();
        if (place) places.set(place, (places.get(place) ?? new Set()).add(entry));
      };
      await trial.run(Object.assign(trial.start.copy(), { intercept }));
      if (mode === "in place") await trial.run(Object.assign(trial.end.copy(), { intercept }));
    }
  }
  const sorted = [...places.keys()].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  return sorted.map((place) => {
    const owner = place.replace(/\d+$/, "");
    const site = owner + (sorted.filter((other) => other.startsWith(owner)).indexOf(place) + 1);
    return { site, place, trials: [...places.get(place)].sort((a, b) => a.length - b.length) };
  });
}

async function isMissed({ site, place, trials }) {
  const [only, effort = FIRST_RUN] = MISSED_LATER[site] ?? [];
  for (const { trial } of trials.filter(({ name }) => name === (only ?? name))) {
    try {
      await new Sweep(trial, effort, () => currentPlace() === place).run();
    } catch (error) {
      if (!(error instanceof BrokenPromise)) throw error;
      // With the sync the same sweep has to pass, or the breach has another cause.
      await new Sweep(trial, effort).run();
      return true;
    }
  }
  return false;
}

const sites = await findSites();

test("the lists above name only syncs that are made", () => {
  const unknown = Object.keys({ ...MISSED_LATER, ...PRECAUTIONS }).filter(
    (name) => !sites.some(({ site }) => site === name),
  );
  assert.deepEqual(unknown, []);
});

for (const found of sites.filter(({ site }) => !(site in PRECAUTIONS))) {
  test(`a promise breaks without the sync "${found.site}"`, async () => {
    assert.ok(await isMissed(found), "no scenario needs this sync: add one that does, or remove it");
  });
}
