/** Stops a trial's command in every way, and judges what is left. */
import assert from "node:assert/strict";
import { seededRandom } from "../../support/random.js";
import { powerCuts } from "./power-cut.js";
import { fingerprintOf, listingOf, requireSameFiles } from "./trees.js";

/**
 * Every state that a first run can leave is always judged. The rest may be sampled: `failures` runs
 * with a failing call, `reruns` to the end, `secondRuns` that are stopped in every way themselves, and `thirdRuns` from what those leave.
 */
export const EFFORTS = {
  quick: { maxCombined: 4, failures: 8, reruns: 2, secondRuns: 2, thirdRuns: 1 },
  full: { maxCombined: 6, failures: Infinity, reruns: 40, secondRuns: 10, thirdRuns: 5 },
  exhaustive: { maxCombined: 8, failures: Infinity, reruns: 0, secondRuns: Infinity, thirdRuns: Infinity },
};

export const SYNCS = new Set(["sync", "syncDirectory"]);
// A sync that runs beside the program takes effect at its end, and anything may have been changed since its start.
const TAKES_EFFECT = new Set([...SYNCS, "syncEnds"]);
const WRITES = new Set(["write", "copyFrom"]);
const READS = new Set(["stat", "list", "realPath", "freeBytes", "open", "size", "read", "close", "tryLock"]);

export class Sweep {
  counts = { calls: 0, states: 0, failures: 0, reruns: 0 };
  /** The distinct contents of the judged directory, each as a `{ disk, story }`. */
  judged = new Map();
  #seen = new Set();
  #cut = new Set();
  #random = seededRandom(Number(process.env.KSEG_SWEEP_SEED ?? 1));

  /** `omitsSync` is asked at each sync whether to leave it out. */
  constructor(trial, effort, omitsSync = () => false) {
    Object.assign(this, { trial, effort, omitsSync });
  }

  async run() {
    const { trial, effort } = this;
    const first = await this.#follow({ disk: trial.start, story: () => "run" }, trial.run);
    this.counts.calls = first.calls.length;
    const stopped = first.states.filter(({ isCut }) => !(isCut && effort.onlyKills));
    for (const fault of this.#sample(faultsOf(first.calls).filter(trial.canFail ?? Boolean), effort.failures))
      stopped.push(...(await this.#fail(fault)));

    for (const state of this.#sample(stopped, effort.reruns)) await this.#finish(state, "run again");
    const stoppedTwice = [];
    for (const state of this.#sample(stopped, effort.secondRuns)) {
      const again = { disk: state.disk, story: () => `${state.story()}; run again` };
      stoppedTwice.push(...(await this.#follow(again, trial.finish)).states);
      this.counts.reruns++;
    }
    for (const state of this.#sample(stoppedTwice, effort.thirdRuns)) await this.#finish(state, "run a third time");
    for (const state of trial.judgeLater ? this.judged.values() : [])
      await telling(state, () => trial.judgeLater(state.disk.copy()));
    return this;
  }

  async #finish({ disk, story }, step) {
    await telling({ disk, story: () => `${story()}; ${step}` }, () => this.trial.finish(disk.copy()));
    this.counts.reruns++;
  }

  /** Runs a command, and gives the new states that stopping it anywhere would have left. */
  async #follow(origin, run) {
    const disk = origin.disk.copy();
    const [calls, stops] = [[], []];
    disk.intercept = (name, file) => {
      const slot = calls.push({ name, file });
      const story = () => `${origin.story()}, stopped before call ${slot} (${name} ${file})`;
      // What is unsynced only grows until a sync, so a cut just before one can leave all that any earlier cut can.
      if (!READS.has(name)) stops.push({ disk: disk.copy(), story, cuts: TAKES_EFFECT.has(name) });
      return SYNCS.has(name) && this.omitsSync() ? "skip" : undefined;
    };
    await telling(origin, () => run(disk));
    const end = { disk: disk.copy(), story: () => `${origin.story()} to its end`, cuts: true };
    const states = [...stops, end].flatMap((stop) => this.#leftBy(stop));
    this.#requireDurable(end);
    return { calls, states };
  }

  /** What a command has reported as done, no power cut takes back. */
  #requireDurable({ disk, story }) {
    const listing = listingOf(disk, "/");
    for (const cut of powerCuts(disk, 0)) {
      const state = { disk, story: () => `${story()}, then a power cut (${cut.loss()})` };
      tellingNow(state, () => requireSameFiles(listingOf(cut.disk, "/"), listing));
    }
  }

  async #fail({ slot, name, file, answer }) {
    const disk = this.trial.start.copy();
    let count = 0;
    disk.intercept = () => (count++ === slot ? answer : undefined);
    const end = { disk, story: () => `run, with ${answer} from call ${slot + 1} (${name} ${file})`, cuts: true };
    const { status, stderr } = await this.trial.run(disk);
    disk.intercept = undefined;
    this.counts.failures++;
    tellingNow(end, () => {
      assert.ok(count > slot, "the call was never made");
      assert.ok([0, 3, 4].includes(status), `exit ${status}: ${stderr}`);
      if (answer === "short" && name === "write") assert.notEqual(status, 3, stderr);
      if (status === 3) assert.ok(/I\/O error|disk is full/.test(stderr) || stderr.includes(file), stderr);
      else this.trial.requireFinished(disk);
    });
    return this.#leftBy(end);
  }

  /** Judges what a kill leaves and, if `cuts`, what a power cut may. */
  #leftBy({ disk, story, cuts }) {
    const states = [{ disk, story, key: fingerprintOf(disk, "/") }];
    if (cuts && !this.#cut.has(states[0].key)) {
      this.#cut.add(states[0].key);
      for (const cut of powerCuts(disk, this.effort.maxCombined)) {
        const key = fingerprintOf(cut.disk, "/");
        states.push({ disk: cut.disk, story: () => `${story()} by a power cut (${cut.loss()})`, key, isCut: true });
      }
    }
    return states.filter((state) => this.#isNew(state));
  }

  #isNew(state) {
    if (this.#seen.has(state.key)) return false;
    this.#seen.add(state.key);
    this.counts.states++;
    const contents = JSON.stringify(listingOf(state.disk, this.trial.judged));
    if (!this.judged.has(contents)) tellingNow(state, () => this.trial.judge(state.disk));
    if (!this.judged.has(contents)) this.judged.set(contents, state);
    return true;
  }

  #sample(items, count) {
    if (items.length <= count) return items;
    // One from each stretch, so that no phase of the command is passed over.
    const edge = (slot) => Math.floor((slot * items.length) / count);
    return Array.from({ length: count }, (_, slot) => items[this.#random.between(edge(slot), edge(slot + 1) - 1)]);
  }
}

function faultsOf(calls) {
  return calls.flatMap((call, slot) => {
    const answers = ["EIO", ...(READS.has(call.name) ? [] : ["ENOSPC"]), ...(WRITES.has(call.name) ? ["short"] : [])];
    return answers.map((answer) => ({ ...call, slot, answer }));
  });
}

/** A broken promise, with the way to it and the files that were there. */
export class BrokenPromise extends Error {
  constructor({ disk, story }, cause) {
    const names = Object.keys(listingOf(disk, "/")).map((name) => name.replace(/^.*\/0*(?=\d)/, ""));
    super(`${story()}:\n${cause.message}\nfiles: ${names.join(" ")}`);
  }
}

function tellingNow(state, check) {
  try {
    check();
  } catch (error) {
    throw error instanceof assert.AssertionError ? new BrokenPromise(state, error) : error;
  }
}

async function telling(state, check) {
  try {
    await check();
  } catch (error) {
    tellingNow(state, () => {
      throw error;
    });
  }
}
