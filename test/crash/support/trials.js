/**
 * A trial is a scenario run in one way. It has a disk to `start` from, `run(disk)`, `judge(disk)` for a state that a stop has
 * left, and `finish(disk)`, which runs the command again and holds the result to that of an undisturbed run. It may have
 * `judgeLater(disk)`, which can run commands on a copy of each judged state, and `canFail(call)`, to spare calls a failure.
 */
import assert from "node:assert/strict";
import path from "node:path";
import { KsegError } from "#src/index.js";
import { kseg } from "../../support/cli.js";
import { RELEASES, startUp } from "./broker-model.js";
import { PARTITION } from "./log-directories.js";
import { MemoryDisk } from "./memory-disk.js";
import { promisesBetween } from "./promises.js";
import { restoreTrial } from "./restore-trials.js";
import { BROKER, childrenOf, fill, listingOf, readFile, requireSameFiles } from "./trees.js";

export const LOGS = "/data/logs";
export const BACKUP = "/aside/backup";
export const OUTPUT = "/aside/output";
export const DONOR = "/aside/donor";
export const OTHER_DISK = "/aside/logs";
const MARKER = ".kafka_cleanshutdown";

const isExport = ({ args }) => args?.[0] === "export";

export const modesOf = (scenario) =>
  isExport(scenario)
    ? ["output"]
    : scenario.isMove
      ? ["in place"]
      : [
          ...(scenario.followedBy ? [] : ["in place"]),
          ...(scenario.followedBy || scenario.isInPlaceOnly ? [] : ["backup"]),
          ...(scenario.isInPlaceOnly ? [] : ["undo"]),
          ...(scenario.isCopied ? ["output"] : []),
        ];

/** kseg runs as root on it, and all the data is another user's. */
export function diskOf({ write, writeBackup, writeDonor, writeOtherDisk, freeBytes }) {
  const disk = new MemoryDisk();
  for (const directory of ["/data", "/aside"]) disk.makeDirectory(directory, { ...BROKER, mode: 0o755 });
  disk.syncDirectory("/");
  fill(disk, LOGS, write);
  if (writeBackup) fill(disk, BACKUP, writeBackup);
  if (freeBytes !== undefined) {
    disk.mount("/aside");
    disk.leaveFree(LOGS, freeBytes);
  }
  if (writeDonor) fill(disk, DONOR, writeDonor);
  if (writeOtherDisk) fill(disk, OTHER_DISK, writeOtherDisk);
  return disk;
}

async function execute({ args, library, target = PARTITION }, disk, options) {
  const directory = path.join(LOGS, target);
  if (!library) {
    const flags = Object.entries(options).flatMap(([name, value]) =>
      value === true ? [`--${name}`] : [`--${name}`, value],
    );
    if ((args.includes("--salvage") || args.includes("--refetch")) && options.execute && !options.backup)
      flags.push("--no-backup");
    return kseg([args[0], directory, ...args.slice(1), ...flags, "--json"], { disk });
  }
  try {
    const reasons = (await library(directory, { ...options, disk })).partitions.flatMap(({ reason }) => reason ?? []);
    return { status: reasons.length > 0 ? 3 : 0, stderr: JSON.stringify(reasons) };
  } catch (error) {
    if (!(error instanceof KsegError)) throw error;
    return { status: 3, stderr: error.message };
  }
}

const undo = (disk) => kseg(["undo", BACKUP, "--execute", "--json"], { disk });

async function succeed(running, ...statuses) {
  const { status, stderr } = await running;
  assert.ok(status === 0 || statuses.includes(status), `exit ${status}: ${stderr}`);
}

/** A checkpoint is shared with other partitions, so it gets back its lines but not its mtime. A withdrawn claim stays withdrawn. */
function filesOf(disk, directory) {
  const entries = Object.entries(listingOf(disk, directory)).map(([name, text]) => [
    name,
    name === MARKER ? "a marker" : text,
  ]);
  return Object.fromEntries(entries.map(([name, text]) => [name, name.includes("/") ? text : text.split(" at ")[0]]));
}

/** The order of a checkpoint's lines follows that of the work, and means nothing. */
function outputOf(disk) {
  const checkpoints = [...childrenOf(disk, OUTPUT)].filter(([name]) => name.endsWith("-checkpoint"));
  const sorted = checkpoints.map(([name, { data }]) => [name, data.bytes.toString().split("\n").sort().join()]);
  return { ...filesOf(disk, OUTPUT), ...Object.fromEntries(sorted) };
}

function requireRestored(disk, files, { forcesRecovery }) {
  const excused = forcesRecovery ? { ".kafka_cleanshutdown": undefined } : {};
  requireSameFiles({ ...filesOf(disk, LOGS), ...excused }, { ...files, ...excused });
}

const requireNoClaim = (disk) =>
  assert.ok(!childrenOf(disk, LOGS).get(MARKER)?.data.bytes.length, "the broker still claims to have lost nothing");

const LEFTOVER = /\.(cleaned|swap|tmp)$|-delete$/;

function requireBrokersOwn(disk, directory) {
  for (const [name, { kind, uid, mode }] of childrenOf(disk, directory)) {
    assert.ok(uid === BROKER.uid && (mode & 0o600) === 0o600, `the broker cannot write ${name}`);
    if (kind === "directory") requireBrokersOwn(disk, path.join(directory, name));
  }
}

/** Only brokers from 2.8 on write partition.metadata, and kseg relies on that. */
export function releasesFor(disk) {
  const isNew = Object.keys(listingOf(disk, LOGS)).some((name) => name.endsWith("partition.metadata"));
  return RELEASES.slice(Number(isNew));
}

/** Gives a function from what a broker makes of a log directory to the promises that this breaks. */
export function judgeBetween(before, after, scenario) {
  const known = new Set(before.problems?.concat(after.problems));
  const checks = Object.keys(before.partitions).map((name) => {
    const check = promisesBetween(before.partitions[name], after.partitions[name], scenario);
    return ({ partitions }) => check(partitions[name]);
  });
  return (state) => [
    ...(state.problems ?? []).filter((it) => !known.has(it)),
    ...checks.flatMap((check) => check(state)),
  ];
}

function inPlace(scenario, start, end, run) {
  const releases = releasesFor(start);
  const judges = releases.map((release) =>
    judgeBetween(startUp(release, start, LOGS), startUp(release, end, LOGS), scenario),
  );
  const outcomeOf = (disk) => {
    const { partitions, problems } = startUp(RELEASES.at(-1), disk, LOGS);
    return { problems, logs: Object.values(partitions).map(({ cleanerOffset, ...log }) => log) };
  };
  const outcome = outcomeOf(end);
  const shortens = scenario.removes === "tail" || scenario.removes === "both ends";
  const logsOf = (disk) =>
    JSON.stringify(
      [...childrenOf(disk, path.join(LOGS, PARTITION))]
        .filter(([name]) => name.endsWith(".log"))
        .map(([name, { data }]) => [name, data.bytes.length])
        .sort(),
    );
  return {
    start,
    end,
    run,
    judged: LOGS,
    judge(disk) {
      requireBrokersOwn(disk, LOGS);
      if (shortens && logsOf(disk) !== logsOf(start)) requireNoClaim(disk);
      for (const [slot, release] of releases.entries()) {
        const broken = judges[slot](startUp(release, disk, LOGS));
        assert.ok(broken.length === 0, `Kafka ${release}: ${broken.join("; ")}`);
      }
    },
    requireFinished: (disk) => assert.deepEqual(outcomeOf(disk), outcome),
    async finish(disk) {
      await succeed(run(disk), scenario.status);
      assert.deepEqual(outcomeOf(disk), outcome);
      const leftovers = Object.keys(listingOf(disk, LOGS)).filter((name) => LEFTOVER.test(name));
      assert.deepEqual(leftovers, []);
    },
  };
}

async function undisturbed(start, run, status = 0) {
  const end = start.copy();
  const result = await run(end);
  assert.equal(result.status, status, result.stderr);
  return end;
}

const TRIALS = {
  async "in place"(scenario, start) {
    const run = (disk) => execute(scenario, disk, { execute: true });
    return inPlace(scenario, start, await undisturbed(start, run, scenario.status), run);
  },

  /** Undo goes back to the very files, both from a stop and from the end of a second run. */
  async backup(scenario, start) {
    const run = (disk) => execute(scenario, disk, { execute: true, backup: BACKUP });
    const trial = inPlace(scenario, start, await undisturbed(start, run, scenario.status), run);
    const original = filesOf(await undisturbed(roomy(trial.end), undo), LOGS);
    if (!scenario.hasLeftovers) requireSameFiles(original, filesOf(start, LOGS));
    const requireUndoable = async (disk) => {
      const hasBegun = Object.keys(listingOf(disk, BACKUP)).some((name) => name.endsWith("/kseg-backup.json"));
      if (!hasBegun && scenario.hasLeftovers) return;
      if (hasBegun) await succeed(undo(disk));
      requireRestored(disk, original, scenario);
    };
    return {
      ...trial,
      async finish(disk) {
        await requireUndoable(roomy(disk));
        await trial.finish(disk);
        await requireUndoable(roomy(disk));
      },
    };
  },

  async undo(scenario, original) {
    const start = roomy((await TRIALS.backup(scenario, original)).end);
    for (const args of scenario.followedBy ?? [])
      await succeed(execute({ args }, start, { execute: true, backup: BACKUP }));
    const trial = inPlace({ removes: scenario.removes }, start, await undisturbed(start, undo), undo);
    const [files, backup] = [filesOf(trial.end, LOGS), listingOf(start, BACKUP)];
    if (scenario.followedBy) requireSameFiles(files, filesOf(original, LOGS));
    return {
      ...trial,
      async finish(disk) {
        await trial.finish(disk);
        requireRestored(disk, files, scenario);
        requireSameFiles(listingOf(disk, BACKUP), backup);
      },
    };
  },

  /** The partition is whole in the log directory, or else whole outside it and no longer vouched for. */
  async move(scenario, start) {
    const run = (disk) => execute(scenario, disk, { execute: true, to: OUTPUT });
    const end = await undisturbed(start, run);
    const [home, aside] = [LOGS, OUTPUT].map((directory) => path.join(directory, PARTITION));
    const files = listingOf(start, home);
    const judge = (disk) => {
      const isHome = childrenOf(disk, LOGS).has(PARTITION);
      requireSameFiles(listingOf(disk, isHome ? home : aside), files);
      if (!isHome) requireNoClaim(disk);
    };
    const requireFinished = (disk) => {
      assert.ok(!childrenOf(disk, LOGS).has(PARTITION));
      judge(disk);
    };
    async function finish(disk) {
      await succeed(run(disk));
      requireFinished(disk);
      assert.deepEqual(
        Object.keys(listingOf(disk, LOGS)).filter((name) => LEFTOVER.test(name)),
        [],
      );
    }
    return { start, end, run, judged: "/", judge, requireFinished, finish };
  },

  /** A partition is there whole or not at all, and all are there once a broker could start on the directory. */
  async output(scenario, start) {
    const run = (disk) => execute(scenario, disk, { output: OUTPUT });
    const end = await undisturbed(start, run, scenario.status);
    const [source, files] = [listingOf(start, LOGS), outputOf(end)];
    const { partitions, problems } = startUp(RELEASES.at(-1), end, OUTPUT);
    const direct = startUp(RELEASES.at(-1), (await TRIALS["in place"](scenario, roomy(start))).end, LOGS);
    assert.deepEqual(partitions, direct.partitions);
    return {
      start,
      end,
      run,
      judged: OUTPUT,
      judge(disk) {
        requireBrokersOwn(disk, OUTPUT);
        const state = startUp(RELEASES.at(-1), disk, OUTPUT);
        const now = outputOf(disk);
        for (const [name, view] of Object.entries(state.partitions)) assert.deepEqual(view, partitions[name]);
        for (const problem of state.problems) assert.ok(problems.includes(problem), problem);
        for (const name of Object.keys(files))
          if (now["meta.properties"] || now[name.split("/")[0]]?.endsWith("directory"))
            assert.equal(now[name], files[name], name);
      },
      requireFinished: (disk) => requireSameFiles(outputOf(disk), files),
      async finish(disk) {
        const wasFinished = JSON.stringify(outputOf(disk)) === JSON.stringify(files);
        await succeed(run(disk), scenario.status, wasFinished && 3);
        // A run that is refused reports nothing as done, so it owes no sync.
        if (wasFinished) Object.assign(disk, { intercept: undefined }).syncDirectory(OUTPUT);
        requireSameFiles(outputOf(disk), files);
        requireSameFiles(listingOf(disk, LOGS), source);
      },
    };
  },
};

/** The broker starts with exactly one whole copy and its checkpoint lines. Only where it cannot choose may two stop it. */
async function betweenDisks(scenario, mode) {
  const { target: partition = PARTITION, canChoose } = scenario;
  const original = diskOf(scenario);
  const backup = mode === "in place" ? [] : ["--backup", BACKUP];
  const moved = (scenario.among ?? [partition]).map((name) => `${LOGS}/${name}`);
  const paths = scenario.args.includes("--balance") ? [LOGS, OTHER_DISK] : [...moved, "--to", OTHER_DISK];
  const move = (disk) => kseg([...scenario.args, ...paths, ...backup, "--execute", "--json"], { disk });
  const [start, run] = mode === "undo" ? [roomy(await undisturbed(original, move)), undo] : [original, move];
  const linesIn = (disk, logs) =>
    ["log-start", "recovery-point", "replication", "cleaner"].map((kind) =>
      String(readFile(disk, `${logs}/${kind}-offset-checkpoint`))
        .split("\n")
        .find((line) => line.startsWith(`${partition.replace(/-(\d+)$/, " $1")} `)),
    );
  const [files, lines] = [listingOf(original, `${LOGS}/${partition}`), linesIn(original, LOGS)];
  const foldersOf = (disk, pattern) =>
    [LOGS, OTHER_DISK].flatMap((logs) =>
      [...childrenOf(disk, logs).keys()].filter((name) => pattern.test(name)).map((name) => `${logs}/${name}`),
    );

  function judge(disk) {
    const [live, future] = [foldersOf(disk, new RegExp(`^${partition}$`)), foldersOf(disk, /-future$/)];
    // The controller has the partition in LOGS, and a -future copy there replaces any other.
    assert.ok(
      future.every((folder) => canChoose && path.dirname(folder) === LOGS),
      "a -future copy would be emptied",
    );
    const loaded = future.length > 0 ? future : live;
    assert.ok(loaded.length === 1 || (loaded.length === 2 && !canChoose), `the broker finds ${loaded.length} copies`);
    for (const folder of loaded) {
      requireSameFiles(listingOf(disk, folder), files);
      assert.deepEqual(linesIn(disk, path.dirname(folder)), lines);
      assert.ok(
        childrenOf(original, LOGS).has(MARKER) || !childrenOf(disk, path.dirname(folder)).has(MARKER),
        "a killed broker's log would not be recovered",
      );
    }
    for (const folder of foldersOf(disk, /-delete$/))
      for (const [name, file] of Object.entries(listingOf(disk, folder)))
        assert.ok(name.endsWith(".partial") || file === files[name], `the broker would load half of ${name}`);
    for (const logs of [LOGS, OTHER_DISK]) requireBrokersOwn(disk, logs);
  }
  function requireOnlyIn(disk, logs) {
    judge(disk);
    assert.deepEqual(foldersOf(disk, new RegExp(`^${partition}|-delete$|\\.tmp$`)), [`${logs}/${partition}`]);
    assert.deepEqual(linesIn(disk, logs === LOGS ? OTHER_DISK : LOGS).filter(Boolean), []);
  }
  const requireFinished = (disk) => requireOnlyIn(disk, mode === "undo" ? LOGS : OTHER_DISK);
  async function requireUndoable(disk) {
    if (readFile(disk, `${BACKUP}/kseg-moves.json`)) await succeed(undo(disk));
    requireOnlyIn(disk, LOGS);
  }
  async function finish(disk) {
    if (mode === "backup") await requireUndoable(roomy(disk));
    await succeed(run(disk));
    requireFinished(disk);
    if (mode === "backup") await requireUndoable(roomy(disk));
  }
  return { start, end: await undisturbed(start, run), run, judged: "/", judge, requireFinished, finish };
}

/** Whenever the erasure stops, `undo` takes the backup, and gives a log between the original and the original once erased. */
async function withBackup(scenario) {
  const original = diskOf(scenario);
  const backUp = (disk) => execute({ args: scenario.afterBackup }, disk, { execute: true, backup: BACKUP });
  const start = await undisturbed(original, backUp);
  const [command, ...flags] = scenario.args;
  const run = (disk) => execute({ args: [command, BACKUP, ...flags] }, disk, { execute: true });
  const trial = inPlace(scenario, start, await undisturbed(start, run), run);
  const erased = await undisturbed(original, (disk) => execute(scenario, disk, { execute: true }));
  const undone = inPlace(scenario, original, erased, undo);
  const requireFinished = (disk) => {
    trial.requireFinished(disk);
    requireSameFiles(filesOf(disk, `${BACKUP}/${PARTITION}`), filesOf(trial.end, `${BACKUP}/${PARTITION}`));
  };
  return {
    ...trial,
    judged: "/",
    requireFinished,
    async judgeLater(disk) {
      requireBrokersOwn(disk, BACKUP);
      await succeed(undo(disk));
      undone.judge(disk);
    },
    async finish(disk) {
      await trial.finish(disk);
      requireFinished(disk);
      await undone.finish(disk.copy());
    },
  };
}

/** A file that has its name is whole, and all are there unless the directory is marked as unfinished. */
async function exporting(scenario) {
  const start = diskOf(scenario);
  const run = (disk) => execute(scenario, disk, { output: OUTPUT });
  const end = await undisturbed(start, run);
  const contentsOf = (disk) => new Map(Array.from(childrenOf(disk, OUTPUT), ([name, { data }]) => [name, data.bytes]));
  const files = contentsOf(end);
  const requireFinished = (disk) => assert.deepEqual(contentsOf(disk), files);
  const isOver = (disk) => contentsOf(disk).size > 0 && !contentsOf(disk).has(".kseg-export-unfinished");
  function judge(disk) {
    for (const [name, bytes] of contentsOf(disk)) if (!name.startsWith(".")) assert.deepEqual(bytes, files.get(name));
    if (isOver(disk)) requireFinished(disk);
  }
  async function finish(disk) {
    const wasOver = isOver(disk);
    await succeed(run(disk), wasOver && 3);
    if (wasOver) Object.assign(disk, { intercept: undefined }).syncDirectory(OUTPUT);
    requireFinished(disk);
  }
  // What cannot be read is reported, and the rest is written.
  const canFail = ({ file }) => file.startsWith(OUTPUT);
  return { start, end, run, judged: OUTPUT, judge, requireFinished, finish, canFail };
}

/** A copy with space to spare. */
const roomy = (disk) => Object.assign(disk.copy(), { capacities: new Map() });

export function trialOf(scenario, mode) {
  if (scenario.nodes) return restoreTrial(scenario, mode, diskOf(scenario), BACKUP);
  if (scenario.writeOtherDisk) return betweenDisks(scenario, mode);
  if (scenario.afterBackup) return withBackup(scenario);
  if (isExport(scenario)) return exporting(scenario);
  return TRIALS[scenario.isMove ? "move" : mode](scenario, diskOf(scenario));
}
