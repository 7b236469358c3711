/** Gives each topic its settings. One that is not known gets the value that deletes no record. */

import { MiB } from "../../base/bytes.js";
import { shellWord } from "../../base/shell.js";
import { INTERNAL_TOPICS } from "../../cluster/settings/definitions.js";
import { checkOverrides } from "../../cluster/settings/overrides.js";
import { UNCLEAN_ELECTION } from "../../inspect/inventory/inventory.js";
import { missedByOldLog } from "./recovery.js";
import { BOOTSTRAP_SERVER, listed, type RestoredSetting, type RestoredTopic } from "./report.js";
import type { Survey } from "./survey.js";
import type { PlannedTopic } from "./topics.js";

type Values = Iterable<readonly [name: string, value: string]>;

const KEEP_EVERYTHING = new Map([
  ["cleanup.policy", "delete"],
  ["retention.ms", "-1"],
  ["retention.bytes", "-1"],
]);

/** Kafka 4 refuses these, and they can reach a topic's description from the settings of an old broker. */
const isObsolete = ([name, value]: readonly [string, string]): boolean =>
  /^message\.(format\.version|timestamp\.difference\.max\.ms|downconversion\.enable)$/.test(name) ||
  (name === "segment.bytes" && Number(value) < MiB);

export function withSettings(topics: readonly PlannedTopic[], survey: Survey): RestoredTopic[] {
  const { options, remarks } = survey;
  const config = options.config ?? {};
  const flags = new Map([
    ...Object.entries(config).map(([name, value]) => [name, String(value)] as const),
    ...checkOverrides(config),
  ]);
  // A retention may have been raised after the end of an old copy.
  const isLogCurrent = survey.remains?.isTrusted === true && missedByOldLog(survey, topics).length === 0;
  const results = topics.map((topic) => {
    const { name, id, partitions, kept } = topic;
    const { settings, former } = settingsOf(topic, survey.isNamed(name) ? flags : [], survey, isLogCurrent);
    const looksCompacted = kept.some((folder) => folder.looksCompacted);
    remarks.commands.push(...reviewCommands(name, settings, former, looksCompacted));
    return { name, id, looksCompacted, settings, partitions };
  });

  const guessed = results.filter(({ settings }) =>
    settings.some(({ name, source }) => source === "guess" && KEEP_EVERYTHING.has(name)),
  );
  if (guessed.length > 0) {
    remarks.notRecovered.push(`the settings of ${listed(guessed.map(({ name }) => name))}`);
    remarks.warnings.push(
      "A topic whose settings are not known keeps every record, so it grows until you set its retention. Review the follow-up commands, or give the settings now with `topicSettings`, or with `topics` and `config`.",
    );
  }
  const compacted = guessed.filter(({ looksCompacted }) => looksCompacted).map(({ name }) => name);
  if (compacted.length > 0) remarks.notes.push(`These topics look compacted: ${listed(compacted)}. Others may be too.`);
  const obsolete = new Set(
    [...survey.described.values()].flatMap(({ settings }) => [...settings].filter(isObsolete).map(([name]) => name)),
  );
  if (obsolete.size > 0)
    remarks.notes.push(
      `Kafka 4 does not take these settings or their values, so they are left out: ${listed([...obsolete])}.`,
    );
  return results;
}

/** `former` is what the old metadata had, whether or not that still counts. */
function settingsOf(
  { name, id, formerId, partitions, isAdopted }: PlannedTopic,
  flags: Values,
  { remains, described, sources }: Survey,
  isLogCurrent: boolean,
) {
  const settings = new Map<string, RestoredSetting>();
  const set = (values: Values, source: RestoredSetting["source"]) => {
    for (const [name, value] of values) settings.set(name, { name, value, source });
  };
  const isInRemains = remains?.image.topicsByName.get(name)?.id === id;
  const former = isInRemains ? remains.image.topicConfigs(name) : new Map<string, string>();
  const committed = remains?.committedImage?.topicConfigs(name) ?? former;
  const isSettled = [...KEEP_EVERYTHING.keys()].every((one) => committed.get(one) === former.get(one));
  const isKnown = isInRemains && isLogCurrent && isSettled && !isAdopted;
  const description = described.get(name);
  const isDescribed = description !== undefined && [id, formerId, undefined].includes(description.id);
  const internal = INTERNAL_TOPICS.get(name);

  if (internal && !isInRemains) {
    set(Object.entries(internal), "internal");
    const replicaCount = partitions.reduce((least, { replicas }) => Math.min(least, replicas.length), 2);
    if (name === "__transaction_state") set([["min.insync.replicas", String(replicaCount)]], "internal");
  }
  set(former, "metadata-log");
  if (!isKnown && isDescribed) {
    for (const setting of KEEP_EVERYTHING.keys()) if (!internal) settings.delete(setting);
    set(
      [...description.settings].filter((one) => !isObsolete(one)),
      "file",
    );
  } else if (!isKnown && !internal) {
    set(KEEP_EVERYTHING, "guess");
  } else if (internal && !settings.has("cleanup.policy")) {
    set(Object.entries(internal), "internal");
  } else if (internal && !isKnown) {
    set(
      Object.entries(internal).filter(([name]) => KEEP_EVERYTHING.has(name)),
      "internal",
    );
  }

  // Otherwise the first node to start leads, however far behind it is, and the others cut their logs to match.
  const unclean = settings.get(UNCLEAN_ELECTION)?.value.trim().toLowerCase();
  const mayElectUncleanly =
    unclean === undefined ? !isKnown || sources.some(({ node }) => node.electsUncleanly) : unclean === "true";
  if (mayElectUncleanly && partitions.some(({ isr, replicas }) => isr.length < replicas.length))
    set([[UNCLEAN_ELECTION, "false"]], "guess");
  set(flags, "flag");
  return { settings: [...settings.values()], former };
}

/** They put back what the old metadata had or, failing that, the broker's defaults. */
function reviewCommands(
  topic: string,
  settings: readonly RestoredSetting[],
  former: ReadonlyMap<string, string>,
  looksCompacted: boolean,
): string[] {
  const guesses = settings.filter(({ source }) => source === "guess").map(({ name }) => name);
  const likely = (name: string) =>
    former.get(name) ?? (name === "cleanup.policy" && looksCompacted ? "compact" : undefined);
  const added = guesses.flatMap((name) => {
    const value = likely(name);
    return value === undefined ? [] : `${name}=${value.includes(",") ? `[${value}]` : value}`;
  });
  const deleted = guesses.filter((name) => likely(name) === undefined);
  const changes = [
    ...(added.length > 0 ? ["--add-config", added.join(",")] : []),
    ...(deleted.length > 0 ? ["--delete-config", deleted.join(",")] : []),
  ];
  return changes.length === 0
    ? []
    : [`kafka-configs.sh ${BOOTSTRAP_SERVER} --alter --topic ${shellWord(topic)} ${changes.map(shellWord).join(" ")}`];
}
