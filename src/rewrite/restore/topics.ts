/** Works out each topic's id, partitions and replicas, and what must happen to its folders. */

import { refusal, usageError } from "../../base/errors.js";
import { groupBy } from "../../base/groups.js";
import { formatCount } from "../../base/human.js";
import { globPattern } from "../../cluster/locate.js";
import { isTopicName } from "../../codec/files/checkpoints.js";
import { isSetAside, parsePartitionName, partitionKey } from "../../codec/files/names.js";
import { compareReplicas, replicaOf } from "../../inspect/cluster/partition.js";
import { bestCopies } from "../../rules/election.js";
import { chooseGeneration, type Generation } from "./generations.js";
import { derivedId } from "./ids.js";
import { listed, type RestoredPartition } from "./report.js";
import { type Folder, foldersOf, type Survey } from "./survey.js";
import { type PartitionProblems, remarkOnFolders, remarkOnPartitions } from "./topic-remarks.js";

/** An election that wrote no record leaves no trace on a disk, but clients and transaction markers remember its epoch. */
export const EPOCH_MARGIN = 1000;
const MAX_MISSING_PARTITIONS = 100_000;

export interface PlannedTopic {
  readonly name: string;
  readonly id: string;
  /** The id that its folders had, if any. */
  readonly formerId: string | null;
  readonly partitions: readonly RestoredPartition[];
  /** The folders that become its replicas. */
  readonly kept: readonly Folder[];
  /** Those that are in their way, and go to the backup. */
  readonly displaced: readonly Folder[];
  /** Whether the folders are those of a topic that the metadata had deleted. */
  readonly isAdopted: boolean;
}

export function planTopics(survey: Survey): PlannedTopic[] {
  const { sources, remains, described, options, remarks } = survey;
  const folders = sources.flatMap(foldersOf);
  const byTopic = groupBy(folders, ({ topic }) => topic);
  const planner = new TopicPlanner(survey);
  const names = new Set([...byTopic.keys(), ...(remains?.image.topicsByName.keys() ?? [])]);
  // An intact metadata log knows better whether a topic without folders still exists.
  if (survey.state !== "old-topic" && survey.state !== "copy-survives")
    for (const name of [...planner.absent.keys(), ...described.keys()]) names.add(name);
  const chosen = (options.generations ?? []).flatMap((choice) => (choice.includes("=") ? choice.split("=")[0] : []));
  const unknown = [...Object.keys(options.partitionCounts ?? {}), ...chosen].find((name) => !names.has(name));
  if (unknown !== undefined)
    throw usageError({ code: "invalid-value", problem: `no node has a topic "${unknown}"`, remedy: "check its name" });

  const illegal = [...names].filter((name) => !isTopicName(name));
  if (illegal.length > 0)
    remarks.warnings.push(`These are not legal names of topics, and are left out: ${listed(illegal)}.`);
  const topics = [...names]
    .filter(isTopicName)
    .sort()
    .flatMap((name) => {
      const own = byTopic.get(name) ?? [];
      const isOnlyNamed = own.length === 0 && !remains?.image.topicsByName.has(name);
      const generation = isOnlyNamed
        ? { id: described.get(name)?.id ?? null, folders: [], isAdopted: false }
        : chooseGeneration(name, own, survey);
      return generation ? planner.plan(name, generation, own) : [];
    });
  remarkOnPartitions(remarks, planner.problems);
  remarkOnFolders(remarks, folders, topics);
  return topics;
}

class TopicPlanner {
  /** By topic, the partitions that a node's checkpoint lists and that it has no folder for. */
  readonly absent: ReadonlyMap<string, { partition: number; node: number }[]>;
  readonly problems: PartitionProblems = { missing: [], emptied: [], diverged: [], damaged: [] };
  private readonly givenNodes: ReadonlySet<number>;
  private readonly brokers: readonly number[];
  private readonly mayBeEmpty: readonly RegExp[];

  constructor(private readonly survey: Survey) {
    const { sources, options, state } = survey;
    const lines = sources.flatMap(({ node, traces }) =>
      traces.absentPartitions.flatMap((key) => {
        const name = parsePartitionName(key);
        return name ? { ...name, node: node.id } : [];
      }),
    );
    this.absent = groupBy(state === "old-topic" ? [] : lines, ({ topic }) => topic);
    this.givenNodes = new Set(sources.map(({ node }) => node.id));
    const holders = sources.filter(({ partitions }) => partitions.length > 0);
    this.brokers = (holders.length > 0 ? holders : sources).map(({ node }) => node.id);
    this.mayBeEmpty = (options.allowEmpty ?? []).map(globPattern);
  }

  plan(name: string, generation: Generation, all: readonly Folder[]): PlannedTopic {
    const { remains, described, clusterId } = this.survey;
    const { isAdopted } = generation;
    const known = remains?.image.topicsByName.get(name);
    const id = (isAdopted ? known?.id : undefined) ?? generation.id ?? derivedId("topic", clusterId, name);
    const own = groupBy(generation.folders, ({ partition }) => partition);
    const everyFolder = groupBy(all, ({ partition }) => partition);
    const absent = groupBy(this.absent.get(name) ?? [], ({ partition }) => partition);
    const knownPartitions = known?.id === id ? known.partitions : undefined;
    const ownCount = this.countOf(name, generation, [
      ...absent.keys(),
      ...(isAdopted ? [] : (knownPartitions?.keys() ?? [])),
    ]);
    const count = Math.max(ownCount, knownPartitions?.size ?? 0);
    const epochs = [
      ...all.map(({ epochs }) => epochs.values.at(-1) ?? 0),
      ...Array.from(known?.partitions.values() ?? [], ({ leaderEpoch }) => leaderEpoch),
    ];
    const leaderEpoch = this.epochAbove(name, highest(epochs));
    const replicaCount = highest([
      1,
      ...Array.from(own.values(), (copies) => new Set(copies.map(({ node }) => node)).size),
    ]);

    const [kept, displaced]: Folder[][] = [[], []];
    const partitions = Array.from({ length: count }, (_, partition): RestoredPartition => {
      const key = partitionKey({ topic: name, partition });
      const present = everyFolder.get(partition) ?? [];
      const found = own.get(partition) ?? [];
      if (found.length === 0 && partition < ownCount) {
        const isAllowed = this.mayBeEmpty.some((glob) => glob.test(key) || glob.test(name));
        this.problems[isAllowed ? "emptied" : "missing"].push(key);
      }
      const usable =
        found.length > 0 ? this.usableOf(found, isAdopted) : present.filter((one) => one.topicId === id && isLive(one));
      const copies = Array.from(groupBy(usable, ({ node }) => node).values(), bestOnOneNode);
      kept.push(...copies);
      const isInTheWay = (one: Folder) => one.state === "live" || (one.state === "future" && !found.includes(one));
      displaced.push(...present.filter((one) => !copies.includes(one) && isInTheWay(one)));

      const assigned = known?.partitions.get(partition)?.replicas ?? described.get(name)?.replicas.get(partition);
      const gone = (absent.get(partition) ?? []).map(({ node }) => node);
      const replicas = this.replicasOf(partition, copies, assigned, gone, replicaCount);
      const best = this.bestOf(key, copies);
      const isr = replicas.filter((node) =>
        best.length > 0 ? best.some((one) => one.node === node) : this.givenNodes.has(node),
      );
      return { partition, replicas, isr, leaderEpoch, logEndOffset: best[0]?.logEndOffset ?? null };
    });
    displaced.push(...all.filter(({ partition, state }) => partition >= count && state === "live"));
    return { name, id, formerId: generation.id, partitions, kept, displaced, isAdopted };
  }

  /** Beside live replicas, a folder that a broker set aside is a replica that was reassigned, unless it is ahead of them all. */
  private usableOf(folders: readonly Folder[], isAdopted: boolean): readonly Folder[] {
    const { state } = this.survey;
    const live = folders.filter(isLive);
    if (state === "set-aside" || isAdopted || live.length === 0) return folders;
    if (state === "old-topic" || live.length === folders.length) return live;
    const furthest = furthestOf(folders);
    return furthest.some(isLive) ? live : [...live, ...furthest.filter(isSetAside)];
  }

  private countOf(name: string, { id, folders }: Generation, others: readonly number[]): number {
    const { described, options } = this.survey;
    const description = described.get(name);
    const seen = highest([
      ...folders.map(({ partition, minPartitionCount = 0 }) => Math.max(partition + 1, minPartitionCount)),
      ...others.map((partition) => partition + 1),
      description && (id === null || (description.id ?? id) === id) ? description.partitionCount : 0,
    ]);
    const given = new Map(Object.entries(options.partitionCounts ?? {})).get(name);
    const last = highest(folders.map(({ partition }) => partition));
    if (given !== undefined && given <= last)
      throw usageError({
        code: "invalid-value",
        problem: `${name} cannot have ${given} partitions: a node has ${name}-${last}`,
      });
    const count = given ?? seen;
    if (count - folders.length <= MAX_MISSING_PARTITIONS) return count;
    throw refusal({
      code: "limit-exceeded",
      problem: `${name} would have ${formatCount(count)} partitions, and more than ${formatCount(MAX_MISSING_PARTITIONS)} of them are on no node`,
      remedy: "if a folder is not really one of its partitions, move it out with `kseg set-aside`",
    });
  }

  private epochAbove(name: string, epoch: number): number {
    if (epoch < 2 ** 31 - 2 * EPOCH_MARGIN) return epoch + EPOCH_MARGIN;
    const problem = `${name} has reached leader epoch ${epoch}, which is too close to Kafka's maximum`;
    throw refusal({
      code: "limit-exceeded",
      problem,
      remedy: "check its leader-epoch-checkpoint files with `kseg verify`",
    });
  }

  /** Every node that has a copy, and as many of the others as the partition used to have. */
  private replicasOf(
    partition: number,
    copies: readonly Folder[],
    assigned: readonly number[] = [],
    gone: readonly number[],
    usualCount: number,
  ): number[] {
    const holders = copies.map(({ node }) => node);
    const named = [...new Set([...holders, ...(assigned.length > 0 ? assigned : gone)])];
    const wanted = assigned.length > 0 ? named.slice(0, Math.max(assigned.length, holders.length)) : named;
    const replicas = wanted.some((node) => this.givenNodes.has(node))
      ? wanted
      : rotated(this.brokers, partition).slice(0, Math.max(usualCount, assigned.length));
    // The first is the preferred leader.
    const others = replicas.filter((node) => !assigned.includes(node)).sort((a, b) => a - b);
    return [...assigned.filter((node) => replicas.includes(node)), ...rotated(others, partition)];
  }

  private bestOf(key: string, copies: readonly Folder[]) {
    if (copies.length === 0) return [];
    const replicas = copies.map(asStarted);
    const { topic, partition } = copies[0];
    const rest = { assignment: undefined, missing: [], unknown: [], electsUncleanly: false };
    const { best, divergences } = compareReplicas({ topic, partition, replicas, ...rest });
    for (const { replica, offset } of divergences)
      this.problems.diverged.push(`${key} on node ${replica.node} from offset ${offset}`);
    for (const { node, isDamaged } of replicas) if (isDamaged) this.problems.damaged.push(`${key} on node ${node}`);
    const [furthest] = furthestOf(copies);
    if (furthest.cutOffset !== undefined && best[0].logEndOffset < furthest.logEndOffset)
      this.survey.remarks.obstacles.push(wouldBeCut(furthest));
    return best;
  }
}

const asStored = (folder: Folder) => replicaOf(folder.node, folder);

/** As it is once the broker has truncated it at any damage. */
const asStarted = (folder: Folder) =>
  replicaOf(folder.node, { ...folder, logEndOffset: folder.cutOffset ?? folder.logEndOffset });

function wouldBeCut(folder: Folder) {
  const { node, directory: file, cutOffset, logEndOffset, state } = folder;
  const repair = "fix it with `kseg repair`, and plan again";
  return refusal({
    code: "damaged",
    file,
    problem: `node ${node} would truncate this log from offset ${logEndOffset} back to its damage at ${cutOffset} when it starts, and no other copy has all those records`,
    remedy:
      state === "live"
        ? repair
        : `rename the folder to ${partitionKey(folder)}, after moving any other of that name out with \`kseg set-aside\`; then ${repair}`,
  });
}

const isLive = ({ state }: Folder): boolean => state === "live";

const furthestOf = (folders: readonly Folder[], asReplica = asStored): Folder[] =>
  bestCopies(folders.map((folder) => ({ ...asReplica(folder), folder }))).map(({ folder }) => folder);

/** Of equals, the one that is in use. */
function bestOnOneNode(folders: readonly Folder[]): Folder {
  if (folders.length === 1) return folders[0];
  const best = furthestOf(folders, asStarted);
  return best.find(isLive) ?? best.find(isSetAside) ?? best[0];
}

const highest = (values: readonly number[]): number => values.reduce((a, b) => Math.max(a, b), 0);

const rotated = (ids: readonly number[], steps: number): number[] =>
  ids.map((_, slot) => ids[(slot + steps) % ids.length]);
