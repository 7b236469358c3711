/** Gives a cluster the metadata that it needs to start on its data. */

import { dirname, join, resolve } from "node:path";
import { type KsegError, refusal, usageError } from "../../base/errors.js";
import type { Node } from "../../cluster/node.js";
import { Context } from "../../io/context.js";
import type { Disk } from "../../io/disk.js";
import { ownershipIn, readIfIntact, realPathOf, replaceFile } from "../../io/files.js";
import { watchedDisk } from "../../io/watched-disk.js";
import { requireOutsideData } from "../../log/log-directory.js";
import { type Inputs, obstaclesOfNode, openInputs, readSources } from "./inputs.js";
import { besideDirectory, PLAN_FILE, planJournal, readJournal } from "./journal.js";
import { whileStopped } from "./locks.js";
import { asksForBackup, hasSnapshot, NodeChange } from "./node-change.js";
import { bindPart } from "./node-part.js";
import { alreadyRestored, describeWork, type Work } from "./node-report.js";
import type { RestoreOptions } from "./options.js";
import { makePlan } from "./plan.js";
import { encodePlan, type RestorePlan, readPlan } from "./plan-file.js";
import { awaitsFirstStart, requireOnePlan, requireResumable } from "./preconditions.js";
import type { RestoreReport } from "./report.js";

const PLANNING_OPTIONS = [
  "save",
  "kafkaVersion",
  "voters",
  "controllerListener",
  "clusterId",
  "lostNodes",
  "metadataDirectory",
  "withoutRemains",
  "topics",
  "config",
  "topicSettings",
  "generations",
  "allowEmpty",
  "partitionCounts",
] as const;

export async function restore(path: string | readonly string[], options: RestoreOptions = {}): Promise<RestoreReport> {
  const context = new Context(options);
  const failures: KsegError[] = [];
  const reading = new Context({ ...options, disk: watchedDisk(context.disk, (failure) => failures.push(failure)) });
  /** What could not be read would be planned for as lost. */
  const ifAllRead = <T>(work: Promise<T>): Promise<T> =>
    work.finally(() => {
      if (failures.length > 0) throw failures[0];
    });
  const open = () => ifAllRead(openInputs(reading, [path].flat(), options));

  const first = await open();
  checkOptions(first, options);
  const paths = first.nodes.flatMap(({ directories }) => directories.map((one) => one.path));
  return whileStopped(context.disk, paths, options.execute, async (running) => {
    // A node may have run between the first look and the lock.
    const inputs = options.execute ? await open() : first;
    const work = await ifAllRead(prepare(context, reading, inputs, options));
    if (!work) {
      if (options.execute) syncAll(context.disk, inputs.nodes);
      return alreadyRestored(inputs.nodes, options.execute ? "execute" : "plan");
    }
    if (running && !work.obstacles.some(({ code }) => code === "locked")) work.obstacles.unshift(running);
    await carryOut(context.disk, work, options);
    return describeWork(work, options);
  });
}

function checkOptions({ inventories: [file] }: Inputs, options: RestoreOptions): void {
  const conflict = (problem: string, remedy?: string) =>
    usageError({ code: "conflicting-options", file, problem, remedy });
  if (file !== undefined && (options.execute || options.plan !== undefined))
    throw conflict(
      "an inventory cannot be restored, only planned for",
      "write the plan with `save`, and on each node give its log directories and `plan`",
    );
  const isGiven = (value: unknown) =>
    typeof value === "object" ? Object.keys(value ?? {}).length > 0 : Boolean(value);
  const other = options.plan === undefined ? undefined : PLANNING_OPTIONS.find((name) => isGiven(options[name]));
  if (other) throw conflict(`a saved plan is carried out as it is, so \`plan\` cannot go with \`${other}\``);
  if (options.withoutRemains && options.metadataDirectory !== undefined)
    throw conflict("`withoutRemains` cannot go with `metadataDirectory`");
}

/** Undefined if the nodes are restored already. Segments are read through `context`, and the rest through `reading`. */
async function prepare(
  context: Context,
  reading: Context,
  inputs: Inputs,
  options: RestoreOptions,
): Promise<Work | undefined> {
  const { disk } = context;
  const held = heldNodes(context, inputs.nodes);
  const stored = options.plan ?? (held.length > 0 ? join(held[0].backup, PLAN_FILE) : undefined);
  const earlier = stored === undefined ? undefined : readPlan(disk, stored);
  const other = held.find(({ journal }) => journal.planId !== earlier?.id);
  if (other) {
    const problem = `node ${other.journal.nodeId} is in the middle of another restore`;
    throw refusal({
      code: "other-plan",
      file: other.backup,
      problem,
      remedy: "finish that one, or revert it with `kseg undo`",
    });
  }
  if (earlier) for (const change of held) await requireResumable(context, change, earlier);
  const free = inputs.nodes.filter(({ id }) => !held.some(({ journal }) => journal.nodeId === id));
  requireOnePlan(free);
  const done = free.filter(
    ({ directories }) => earlier && directories.some(({ path }) => hasSnapshot(disk, path, earlier)),
  );
  const nodes = free.filter((node) => !done.includes(node));
  const inventories = earlier ? [] : inputs.inventories;
  if (!earlier && inventories.length === 0 && options.save === undefined && nodes.every(awaitsFirstStart))
    return undefined;

  const sources = await readSources(context, { inventories, nodes }, options.deep);
  const { plan, obstacles } = earlier
    ? { plan: earlier, obstacles: sources.flatMap(obstaclesOfNode).filter(({ code }) => code === "locked") }
    : await makePlan(reading, sources, options);
  const fresh = (obstacles.length > 0 ? [] : sources.filter(({ isLocal }) => isLocal)).map((source) => {
    const part = plan.nodes.find(({ id }) => id === source.node.id);
    if (!part) {
      const problem = `the plan has no part for node ${source.node.id}`;
      throw refusal({ code: "other-plan", file: source.source, problem, remedy: "plan again, with every node" });
    }
    const journal = planJournal(disk, plan, bindPart(disk, part, source));
    const backup = options.backup ?? besideDirectory(journal.metadataDirectory, plan.id);
    return new NodeChange(context, journal, resolve(backup, `node-${part.id}`));
  });
  return { plan, isStored: earlier !== undefined, obstacles, held, fresh, done };
}

async function carryOut(
  disk: Disk,
  { plan, obstacles, held, fresh, done }: Work,
  options: RestoreOptions,
): Promise<void> {
  if (obstacles.length > 0 && (options.execute || options.save !== undefined)) throw obstacles[0];
  if (options.save !== undefined) save(disk, options.save, plan);
  if (options.execute || options.save === undefined) eachBackup(fresh, options, (change) => change.checkBackup());
  if (!options.execute) return;
  eachBackup(fresh, options, (change) => change.begin(plan));
  syncAll(disk, done);
  // No node may start until all of them have the same metadata.
  const changes = [...held, ...fresh];
  for (const change of changes) change.hold();
  if (options.hold) return;
  for (const change of changes) await change.restore(plan);
  for (const change of changes) change.release("after");
}

function heldNodes(context: Context, nodes: readonly Node[]): NodeChange[] {
  const changes = new Map<string, NodeChange>();
  for (const { path, identity } of nodes.flatMap(({ directories }) => directories)) {
    const backup = identity?.unfinishedRestore;
    if (backup === undefined) continue;
    const change = changes.get(backup) ?? new NodeChange(context, readJournal(context.disk, backup), backup);
    changes.set(backup, change);
    if (change.paths.some((one) => realPathOf(context.disk, one) === realPathOf(context.disk, path))) continue;
    const problem = `it was moved or copied in the middle of a restore of ${change.paths.join(" and ")}`;
    throw refusal({ code: "other-plan", file: path, problem, remedy: "put it back in that place, and run this again" });
  }
  return [...changes.values()];
}

function eachBackup(
  changes: readonly NodeChange[],
  { backup }: RestoreOptions,
  step: (change: NodeChange) => void,
): void {
  for (const change of changes) {
    try {
      step(change);
    } catch (error) {
      throw backup === undefined ? asksForBackup(error, dirname(change.backup)) : error;
    }
  }
}

function save(disk: Disk, file: string, plan: RestorePlan): void {
  const directory = realPathOf(disk, dirname(resolve(file)));
  requireOutsideData(disk, "`save`", file, directory);
  const isPlan = (bytes: Buffer) => bytes.length === 0 || bytes.includes('"kseg-restore-plan"');
  if (disk.stat(file) && !readIfIntact(disk, file, isPlan))
    throw refusal({
      code: "already-exists",
      file,
      problem: "something that is not a plan has this name",
      remedy: "give `save` another",
    });
  const owner = ownershipIn(disk, directory);
  replaceFile(disk, file, encodePlan(plan), { ...owner, uid: disk.uid ?? owner.uid, mode: 0o600 });
}

/** A run that was killed at its very end may have left a name that is not yet durable. */
function syncAll(disk: Disk, nodes: readonly Node[]): void {
  for (const { path } of nodes.flatMap(({ directories }) => directories)) disk.syncDirectory(path);
}
