/** A name may have belonged to several topics, one after another. This chooses the one that comes back. */

import { refusal, usageError } from "../../base/errors.js";
import { groupBy } from "../../base/groups.js";
import { formatBytes, plural } from "../../base/human.js";
import { isSetAside } from "../../codec/files/names.js";
import { commonest } from "../../inspect/cluster/members.js";
import type { Folder, Survey } from "./survey.js";

export interface Generation {
  /** Null for folders from before Kafka 2.8. */
  readonly id: string | null;
  readonly folders: readonly Folder[];
  /** Whether the metadata has deleted it, and the user wants it back. */
  readonly isAdopted: boolean;
}

const [NO_ID, DELETED] = ["none", "deleted"];

/** What the user calls a folder's generation. With no ids, only its name tells a deleted topic from a later one. */
export const labelOf = ({ topicId, state }: Folder): string => topicId ?? (state === "delete" ? DELETED : NO_ID);

const labelOfGeneration = ({ id, folders }: Generation): string => id ?? labelOf(folders[0]);

/** Undefined if the name is to have no topic. */
export function chooseGeneration(name: string, folders: readonly Folder[], survey: Survey): Generation | undefined {
  const { state, remains, options, remarks } = survey;
  const knownId = remains?.image.topicsByName.get(name)?.id;
  const isSound = state === "old-topic" && remains?.isTrusted === true;
  const all = generationsOf(folders, knownId).map((one) => ({ ...one, isAdopted: isSound && one.id !== knownId }));

  const wantedId = options.generations?.findLast((choice) => choice.startsWith(`${name}=`))?.slice(name.length + 1);
  if (wantedId !== undefined) {
    const wanted = all.find((one) => labelOfGeneration(one) === wantedId);
    if (wanted) return wanted;
    const problem = `no folder of ${name} has the topic id "${wantedId}"`;
    throw usageError({ code: "invalid-value", problem, remedy: `its ids are ${all.map(describe).join("; ")}` });
  }

  const holdsRecords = (one: Generation) => one.folders.some(({ logEndOffset }) => logEndOffset > 0);
  const adoptable = survey.isNamed(name) ? all.filter((one) => one.isAdopted && holdsRecords(one)) : [];
  const isInUse = ({ id, folders }: Generation) =>
    id === knownId ||
    (!isSound &&
      !remains?.image.removedTopicIds.has(id ?? "") &&
      (state === "set-aside" || !folders.every(isSetAside)));
  const contenders = adoptable.length > 0 ? adoptable : all.filter(isInUse);
  const rivals = contenders.filter(holdsRecords);
  if (rivals.length < 2) return rivals[0] ?? contenders.find(({ folders }) => folders.length > 0) ?? contenders[0];

  const age = options.generations?.findLast((choice) => choice === "old" || choice === "new");
  const fitting = rivals.filter(({ folders }) => age === (folders.some(isSetAside) ? "old" : "new"));
  if (fitting.length === 1) return fitting[0];
  remarks.obstacles.push(
    refusal({
      code: "two-generations",
      problem: `${plural(rivals.length, "topic")} named ${name} hold records: ${rivals.map(describe).join("; ")}`,
      remedy: `choose one by giving TOPIC=ID to \`generations\`, or give \`generations: "old"\` to keep what was set aside for every name`,
    }),
  );
  return rivals.find(({ folders }) => folders.some(isSetAside)) ?? rivals[0];
}

function generationsOf(folders: readonly Folder[], knownId: string | undefined): Omit<Generation, "isAdopted">[] {
  // Under ZooKeeper, a broker may not yet have written the id that the topic's other folders have.
  const liveId = commonest(folders.flatMap((one) => (isSetAside(one) ? [] : (one.topicId ?? [])))) ?? knownId ?? null;
  const missingId = folders.some((one) => one.topicId === null && one.state === "stray") ? null : liveId;
  const groups = groupBy(folders, (one) => one.topicId ?? (isSetAside(one) ? labelOf(one) : (missingId ?? NO_ID)));
  if (knownId !== undefined && !groups.has(knownId)) groups.set(knownId, []);
  return [...groups].map(([label, own]) => ({ id: label === NO_ID || label === DELETED ? null : label, folders: own }));
}

function describe(generation: Generation): string {
  const { folders } = generation;
  const bytes = folders.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0);
  return `${labelOfGeneration(generation)} (${folders.some(isSetAside) ? "set aside" : "in use"}, ${formatBytes(bytes)} in ${plural(folders.length, "folder")})`;
}
