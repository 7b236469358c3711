// How much survives seeded damage under `repair --salvage`, and under Kafka's recovery. docs/internals/testing.md has the figures.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { repair, verify } from "#src/index.js";
import { scratchDirectory } from "../support/logs.js";
import { seededRandom } from "../support/random.js";
import { batchesIn, DAMAGES, damageOne, NOW_MS, writeSources } from "./support/damage.js";
import { recover } from "./support/library.js";

const DAMAGE_COUNT = Number(process.env.KSEG_DAMAGES ?? 120);
const FIRST_SEED = Number(process.env.KSEG_FIRST_SEED ?? 0);

function copyOf(directory, logs) {
  fs.rmSync(logs, { recursive: true, force: true });
  fs.cpSync(path.dirname(directory), logs, { recursive: true });
  return path.join(logs, path.basename(directory));
}

/** What salvage leaves at the end of a segment that has lost its last batches: no record, no time and no producer. */
const isBareHeader = (batch) => batch.slice(21) === `${"\0".repeat(6)}${"\xff".repeat(30)}${"\0".repeat(4)}`;

/** A batch is invented if the log never had those bytes, offset and epoch included, or had them once and now has them twice. */
function judge(directory, intact, source) {
  const found = batchesIn(directory).filter((batch) => source.batches.has(batch) || !isBareHeader(batch));
  const genuine = new Set(found.filter((batch) => source.batches.has(batch)));
  return { kept: intact.filter((batch) => genuine.has(batch)).length, invented: found.length - genuine.size };
}

async function runTrial(root, source, damage, seed) {
  const ours = copyOf(source.directory, path.join(root, "kseg"));
  const intact = damageOne(ours, damage, seededRandom(seed));
  const theirs = copyOf(ours, path.join(root, "kafka"));
  // Where recovery fails, and the broker with it, whatever it leaves counts as kept.
  await recover(theirs, { now: NOW_MS }).catch((error) => assert.match(error.message, /Exception/));

  const { partitions, remaining } = await repair(ours, { salvage: true, noBackup: true, execute: true });
  const { findings } = await verify(ours, { deep: true });
  const faults = [partitions[0].reason ?? [], remaining, findings.filter(({ severity }) => severity !== "note")].flat();
  const salvaged = batchesIn(ours);
  const kseg = judge(ours, intact, source);
  await recover(ours, { now: NOW_MS });
  if (batchesIn(ours).length !== salvaged.length) faults.push("Kafka's recovery cuts the result");
  return { intact: intact.length, kseg, kafka: judge(theirs, intact, source), faults };
}

function rowOf(trials) {
  const sum = (of) => trials.reduce((total, trial) => total + of(trial), 0);
  const intact = sum((trial) => trial.intact);
  const share = (side) => `${(Math.floor((1e5 * sum((trial) => trial[side].kept)) / intact) / 1e3).toFixed(3)}%`;
  return {
    damages: trials.length,
    "intact batches": intact,
    "kseg keeps": share("kseg"),
    "kseg invents": sum(({ kseg }) => kseg.invented),
    "Kafka keeps": share("kafka"),
    "Kafka invents": sum(({ kafka }) => kafka.invented),
  };
}

test(`over ${DAMAGE_COUNT} damages, salvage keeps every intact batch and invents none`, async (t) => {
  const root = scratchDirectory(t);
  const sources = await writeSources(root);
  const kinds = Object.keys(DAMAGES);
  const trials = [];
  for (let seed = FIRST_SEED; seed < FIRST_SEED + DAMAGE_COUNT; seed++) {
    const kind = kinds[seed % kinds.length];
    const source = sources[Math.floor(seed / kinds.length) % sources.length];
    trials.push({ seed, kind, source: source.name, ...(await runTrial(root, source, DAMAGES[kind], seed)) });
  }
  const rows = kinds.map((kind) => [kind, rowOf(trials.filter((trial) => trial.kind === kind))]);
  console.table(Object.fromEntries([...rows, ["All", rowOf(trials)]]));
  const failed = trials.filter(({ intact, kseg, faults }) => kseg.kept < intact || kseg.invented + faults.length > 0);
  assert.deepEqual(
    failed.map((trial) => JSON.stringify(trial)),
    [],
  );
  assert.ok(trials.some(({ intact, kafka }) => kafka.kept < intact));
});
