/** What to do, in an order that loses nothing: save, then repair, then start. */

import { basename, dirname, join } from "node:path";
import { formatCount } from "../../base/human.js";
import { shellOption, shellPath } from "../../base/shell.js";
import { METADATA_PARTITION, partitionKey } from "../../codec/files/names.js";
import { needsRefetch } from "../verify/refetch.js";
import type { Member } from "./members.js";
import { logDirectoryOfMember } from "./members.js";
import type { Comparison } from "./partition.js";
import { mayBeElected, nodesText } from "./partition.js";
import { majorityOf } from "./quorum.js";
import type { NodeFinding } from "./report.js";
import type { ClusterStep, Quorum } from "./result.js";

export interface Situation {
  readonly members: ReadonlyMap<number, Member>;
  readonly quorum: Quorum | null;
  /** The errors and warnings of the nodes themselves. */
  readonly findings: readonly NodeFinding[];
  /** Of the partitions that have anything wrong. */
  readonly troubled: readonly Comparison[];
  /** The command, if the metadata has to be restored. */
  readonly restore?: string;
}

const MAX_NAMED = 3;

class Steps {
  private readonly byAction = new Map<string, ClusterStep & { commands: string[] }>();

  /** Steps that say the same about one node are one step. */
  add(node: number | null, action: string, ...commands: string[]): void {
    const step = this.byAction.get(`${node}/${action}`) ?? { node, action, commands: [] };
    step.commands.push(...commands);
    this.byAction.set(`${node}/${action}`, step);
  }

  get isEmpty(): boolean {
    return this.byAction.size === 0;
  }

  finish(): ClusterStep[] {
    return [...this.byAction.values()].map((step) => ({ ...step, commands: [...new Set(step.commands)] }));
  }
}

export function planSteps(situation: Situation): ClusterStep[] {
  const { members, quorum, findings, troubled, restore } = situation;
  const steps = new Steps();
  const order = startOrder(situation);
  for (const [node, member] of members) {
    const absent = member.node.directories.filter(({ isReadable }) => !isReadable).map(({ path }) => path);
    if (absent.length > 0)
      steps.add(
        node,
        `Mount the disk of ${absent.join(" and ")}. Then take this node's inventory and run this again: the disk may hold a better copy.`,
      );
  }
  for (const { replica, offset } of troubled.flatMap(({ divergences }) => divergences)) {
    const file = shellPath(`${partitionKey(replica)}.node${replica.node}.jsonl`);
    const command = `kseg dump ${shellPath(replica.directory)} --records --json --from-offset ${offset} > ${file}`;
    steps.add(
      replica.node,
      "Save the records that only its diverged copies hold, outside the log directories.",
      command,
    );
  }
  // The other steps depend on the metadata, so they wait until it is healthy.
  if (restore !== undefined) addRestore(restore, members, steps);
  if (restore !== undefined || (quorum && !repairQuorum(quorum, members, steps))) return steps.finish();
  for (const comparison of troubled) repairReplicas(comparison, steps);
  replaceUnfit(order.unprotected, members, steps);
  for (const finding of findings) {
    const { node, code, title, file, remedy, command, severity } = finding;
    if (needsRefetch(finding) || (file.includes(METADATA_PARTITION) && !command)) continue;
    if (command) steps.add(node, `Fix ${code}: ${title}.${remedy ? ` ${remedy}` : ""}`, command);
    else if (severity === "error" && finding.situation !== "empty-directory")
      steps.add(node, `Fix ${code} in ${file}: ${title}.${remedy ? ` ${remedy}` : ""}`);
  }
  const isDown = ![...members.values()].some(({ node }) => node.isRunning);
  const isHealthy = steps.isEmpty && findings.length === 0 && order.later.length === 0;
  if (isDown && !isHealthy) addStarts(order, steps);
  return steps.finish();
}

function addRestore(command: string, members: Situation["members"], steps: Steps): void {
  const isRunning = [...members.values()].some(({ node }) => node.isRunning);
  const first = isRunning ? "Stop every node, and do not start any." : "Do not start any node.";
  const action = `${first} Plan the restore of the metadata with every broker and controller, and do what the plan says.`;
  steps.add(null, action, command);
}

/** False if it is not known whether the nodes can safely start. Where intact copies are a majority, the others fetch theirs. */
function repairQuorum({ voters, copies, canElect }: Quorum, members: Situation["members"], steps: Steps): boolean {
  const lacking = copies.filter(({ state }) => state === "damaged" || state === "missing");
  if (!canElect && lacking.some(({ node }) => voters.includes(node))) {
    const unknown = copies.filter(({ state }) => state === "unknown").map(({ node }) => node);
    steps.add(
      null,
      `Do not start any node yet: too few controllers may have an intact metadata log. Take the inventory of ${nodesText(unknown)}, with all disks, and run this again.`,
    );
    return false;
  }
  for (const { node } of lacking.filter(({ state }) => state === "damaged")) {
    const path = join(members.get(node)?.node.metadataDirectory ?? "", METADATA_PARTITION);
    steps.add(
      node,
      "Move its damaged metadata log out of the log directory.",
      `kseg set-aside ${shellPath(path)} --to DIR`,
    );
  }
  return true;
}

function repairReplicas({ replicas, best, good, divergences, unknown }: Comparison, steps: Steps): void {
  for (const replica of replicas) {
    const { node, isDamaged } = replica;
    const path = shellPath(replica.directory);
    const divergence = divergences.find((one) => one.replica === replica);
    if (divergence && !divergence.showsInEpochs) {
      const action =
        "If `kseg diff` confirms that these copies are the wrong ones, move them out, so that the broker fetches them again.";
      steps.add(node, action, `kseg set-aside ${path} --to DIR`);
    } else if (isDamaged && good.length > 0 && !best.includes(replica)) {
      steps.add(
        node,
        "Truncate these logs before their damage, so that the broker fetches the rest from a good copy.",
        `kseg repair ${path} --refetch --backup DIR`,
      );
    } else if (isDamaged) {
      const donors = replicas.filter((other) => other !== replica && !divergences.some((one) => one.replica === other));
      const donor = donors.find((other) => !other.isDamaged) ?? donors[0];
      if (donor)
        steps.add(
          node,
          `Copy these partitions from node ${donor.node} to a folder COPY on this node, outside its log directories, and repair the damage from there.`,
          `kseg repair ${path} --from ${shellPath(join("COPY", partitionKey(replica)))} --backup DIR`,
        );
      else if (unknown.length > 0)
        steps.add(
          null,
          `Look for an intact copy of what is damaged: take the inventory of ${nodesText(unknown)}, and run this again.`,
        );
      else
        steps.add(
          node,
          "No copy that was given has the records that are damaged here. Unless another node has one, keep what is intact; the plan lists what is lost.",
          `kseg repair ${path} --salvage --backup DIR`,
        );
    }
  }
}

/** Once every replica is the best copy, any may lead. */
function replaceUnfit(partitions: readonly Comparison[], members: Situation["members"], steps: Steps): void {
  const archiveOf = (one: Comparison) => shellPath(`${partitionKey(one)}.tar`);
  for (const one of partitions) {
    const [{ node, directory }] = one.best;
    const action = "Archive these best copies, because no start order makes sure that they lead.";
    steps.add(
      node,
      action,
      `tar -C ${shellPath(dirname(directory))} -cf ${archiveOf(one)} ${shellPath(basename(directory))}`,
    );
  }
  for (const one of partitions) {
    const [{ logStartOffset }] = one.best;
    for (const node of one.unfit) {
      const replica = one.replicas.find((other) => other.node === node);
      const home = replica ? dirname(replica.directory) : logDirectoryOfMember(members.get(node));
      const path = shellPath(join(home, partitionKey(one)));
      steps.add(
        node,
        "Copy the archives to this node, and extract them as root or the broker's user.",
        ...(replica ? [`kseg set-aside ${path} --to DIR`] : []),
        `tar -C ${shellPath(home)} -xpf ${archiveOf(one)}`,
        `kseg repair ${path}`,
        // The log start is in a checkpoint of the log directory, and does not come with the partition.
        ...(logStartOffset > 0 ? [`kseg truncate ${path} --before ${logStartOffset} --backup DIR`] : []),
      );
    }
  }
}

interface StartOrder {
  readonly first: readonly number[];
  /** Each with the partitions that another node has to lead before it starts. */
  readonly later: readonly (readonly [node: number, waits: readonly Comparison[]])[];
  /** Those that a replica which is unfit may come to lead all the same. */
  readonly unprotected: readonly Comparison[];
}

/** A node waits if the controller could elect a replica of it that is unfit, unless the quorum or a best copy needs it. */
function startOrder({ members, quorum, troubled }: Situation): StartOrder {
  const waits = new Map([...members.keys()].map((node) => [node, [] as Comparison[]]));
  for (const one of troubled) for (const node of one.unfit) if (mayBeElected(one, node)) waits.get(node)?.push(one);
  const waitsOf = (node: number) => waits.get(node) ?? [];
  const waiting = [...waits.keys()]
    .filter((node) => waitsOf(node).length > 0)
    .sort((a, b) => waitsOf(a).length - waitsOf(b).length);
  const voters = quorum?.voters ?? [];
  const lacksMajority = () => voters.filter((node) => !waiting.includes(node)).length < majorityOf({ voters });
  const take = (node: number) => waiting.splice(waiting.indexOf(node), 1)[0];
  const unprotected = new Set<Comparison>();
  while (voters.length > 0 && lacksMajority())
    for (const one of waitsOf(take(waiting.find((node) => voters.includes(node)) as number))) unprotected.add(one);
  const first = [...new Set([...waits.keys(), ...voters])]
    .filter((node) => !waiting.includes(node))
    .sort((a, b) => a - b);
  const later: [number, Comparison[]][] = [];
  const canBeLed = (one: Comparison) => one.best.length === 0 || one.best.some(({ node }) => !waiting.includes(node));
  while (waiting.length > 0) {
    const node = waiting.find((one) => waitsOf(one).every(canBeLed)) ?? waiting[0];
    for (const one of waitsOf(node)) if (!canBeLed(one)) unprotected.add(one);
    later.push([node, waitsOf(node).filter(canBeLed)]);
    take(node);
  }
  // An unclean election takes the first running replica, whatever it holds.
  for (const one of troubled)
    if (one.unfit.some((node) => !mayBeElected(one, node)) && !one.good.some(({ node }) => mayBeElected(one, node)))
      unprotected.add(one);
  // There is nothing to put in place where only nodes that were not given have copies.
  for (const one of unprotected) if (one.best.length === 0) unprotected.delete(one);
  const stillWaiting = later.map(([node, all]) => [node, all.filter((one) => !unprotected.has(one))] as const);
  return { first, later: stillWaiting, unprotected: [...unprotected] };
}

function addStarts({ first, later }: StartOrder, steps: Steps): void {
  if (first.length > 0) steps.add(null, `Start ${nodesText(first)}.`);
  for (const [node, waits] of later) {
    if (waits.length > 0) addWait(node, waits, steps);
    steps.add(null, `Start node ${node}.`);
  }
}

function addWait(node: number, waits: readonly Comparison[], steps: Steps): void {
  const leaders = waits
    .slice(0, MAX_NAMED)
    .map(
      (one) =>
        `${partitionKey(one)} (on ${nodesText(one.best.length > 0 ? one.best.map(({ node }) => node) : one.unknown)})`,
    );
  const rest = waits.length > MAX_NAMED ? ` and ${formatCount(waits.length - MAX_NAMED)} more` : "";
  steps.add(
    null,
    `Before node ${node} starts, check that another node leads ${leaders.join(", ")}${rest}. If node ${node} leads, the others delete the records that it lacks.`,
    ...waits.map(
      (one) => `kafka-topics.sh --describe --bootstrap-server HOST:PORT ${shellOption("--topic", one.topic)}`,
    ),
  );
  steps.add(
    null,
    `Only for a partition that has no leader, since node ${node} was the last in sync, elect another.`,
    ...waits.map(
      (one) =>
        `kafka-leader-election.sh --election-type unclean --bootstrap-server HOST:PORT ${shellOption("--topic", one.topic)} --partition ${one.partition}`,
    ),
  );
}
