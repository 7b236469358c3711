import { dirname } from "node:path";
import type { RestoreReport } from "../../index.js";
import { formatCount, plural, printable, shellPath } from "../../text.js";
import { renderTable, wrap } from "../table.js";
import type { Terminal } from "../terminal.js";
import { printSection } from "./rewrite.js";
import { groupBy } from "./words.js";

type Topic = RestoreReport["topics"][number];

const STATES: Record<RestoreReport["state"], string> = {
  healthy: "The metadata fits the data.",
  "copy-survives": "A copy of the metadata log survives. Every node gets what it holds, and what only the data shows.",
  "no-metadata": "No intact metadata log survives. Every node gets a new one, made from the data.",
  zookeeper: "This data was written under ZooKeeper. Every node gets a KRaft metadata log, made from the data.",
  "set-aside":
    "A start without the old metadata has set partitions aside. They are recovered, under a new metadata log.",
  "old-topic":
    "The metadata log is intact. Every node gets a copy of it that has the old folders as the topic's replicas.",
};

const SOURCES: Record<Topic["settings"][number]["source"], string> = {
  flag: "from --config",
  file: "from --topic-settings",
  "metadata-log": "from the old metadata",
  internal: "as for Kafka's own topics",
  guess: "GUESSED, to keep every record",
};

const RECOVERED: Record<keyof RestoreReport["recovered"], string> = {
  acls: "ACL",
  scramCredentials: "SCRAM credential",
  quotas: "quota",
  delegationTokens: "delegation token",
  otherSettings: "broker or group setting",
  features: "feature",
};

const BEHIND_SHOWN = 20;

export function printRestore(terminal: Terminal, report: RestoreReport & { command?: string }, saved?: string): void {
  const { out, style } = terminal;
  const section = (title: string, lines: readonly string[]) => printSection(terminal, style.strong(title), lines);
  if (report.planId !== null) {
    out.line(`${wrap(STATES[report.state])}\n`);
    section("Cluster", clusterLines(report));
    out.line(`${renderTable(style, ["Topic", ">Partitions", "On nodes", "Id"], report.topics.map(topicRow))}\n`);
    section("Replicas that must catch up before they can lead", behindLines(report.topics));
    section("Settings", settingLines(report.topics));
    section("Nodes", report.nodes.map(nodeLine));
  }
  const counts = Object.entries(RECOVERED).map(
    ([name, noun]) => [report.recovered[name as keyof typeof RECOVERED], noun] as const,
  );
  section(
    "Recovered",
    counts.filter(([count]) => count > 0).map(([count, noun]) => plural(count, noun)),
  );
  section("Not recovered", report.notRecovered);
  section("Notes", report.notes);
  printSection(terminal, style.warning("Warnings"), report.warnings);
  if (report.commands.length > 0) {
    out.line(style.strong("Follow-up commands. Review each: those for topics let Kafka delete records."));
    for (const command of report.commands) out.line(`  ${style.command(printable(command))}`);
    out.line();
  }
  printClosing(terminal, report, saved);
}

function clusterLines({ clusterId, kafkaVersion, voters, remains, nextProducerId }: RestoreReport): string[] {
  const quorum = voters.map(({ id, host, port }) => `${id}@${host}:${port}`).join(", ");
  return [
    `cluster id ${clusterId}, for Kafka ${kafkaVersion} or later`,
    quorum ? `a dynamic quorum of ${quorum}` : "a static quorum",
    `producer ids from ${nextProducerId}`,
    ...(remains?.isRead
      ? [`old metadata from ${remains.directory}${remains.isIntact ? "" : ", which is damaged"}`]
      : []),
  ];
}

const topicRow = ({ name, id, partitions }: Topic): string[] => [
  printable(name),
  formatCount(partitions.length),
  [...new Set(partitions.flatMap(({ replicas }) => replicas))].sort((a, b) => a - b).join(","),
  printable(id),
];

function behindLines(topics: readonly Topic[]): string[] {
  const lines = topics.flatMap(({ name, partitions }) =>
    partitions
      .filter(({ isr, replicas }) => isr.length < replicas.length)
      .map(
        ({ partition, isr, replicas }) =>
          `${name}-${partition} on ${replicas.filter((id) => !isr.includes(id))}; the best copy is on ${isr}`,
      ),
  );
  const more = lines.length - BEHIND_SHOWN;
  return [
    ...lines.slice(0, BEHIND_SHOWN),
    ...(more > 0 ? [`and ${formatCount(more)} more; --json lists them all`] : []),
  ];
}

/** Topics with the same settings share a line. */
function settingLines(topics: readonly Topic[]): string[] {
  const linesOf = ({ settings }: Topic) =>
    Array.from(
      groupBy(settings, ({ source }) => [source]),
      ([, group]) => `${group.map(({ name, value }) => `${name}=${value}`).join(", ")} (${SOURCES[group[0].source]})`,
    );
  return Array.from(
    groupBy(topics, linesOf),
    ([line, members]) => `${members.map(({ name }) => name).join(", ")}: ${line}`,
  );
}

function nodeLine({
  id,
  outcome,
  metadataDirectory,
  backup,
  takenBack,
  replaced,
}: RestoreReport["nodes"][number]): string {
  if (outcome === "unchanged") return `${id}: restored already`;
  return [
    `${id}: metadata log in ${metadataDirectory}`,
    ...(takenBack.length > 0 ? [`${plural(takenBack.length, "partition")} recovered`] : []),
    ...(replaced.length > 0 ? [`${plural(replaced.length, "folder")} moved to the backup`] : []),
    ...(backup === null ? [] : [`backup in ${backup}`]),
  ].join("; ");
}

function printClosing(
  { out, style }: Terminal,
  { command, nodes, obstacles, mode }: RestoreReport & { command?: string },
  saved?: string,
): void {
  const say = (text: string, next: string) => out.line(`${wrap(text)}\n  ${style.command(next)}`);
  const backups = new Set(nodes.flatMap(({ backup }) => (backup === null ? [] : shellPath(dirname(backup)))));
  const undo = `kseg undo ${[...backups].join(" ")} --execute`;
  if (obstacles.length > 0) out.line("This is a plan: nothing has changed. It cannot be carried out yet.");
  else if (command?.includes(" --save plan.json"))
    say("This is a plan: nothing has changed. To save it for the nodes:", command);
  else if (command !== undefined) say("This is a plan: nothing has changed. To carry it out:", command);
  else if (mode === "plan" && saved !== undefined)
    say(
      "The plan is saved. It holds any credentials that were recovered, so keep it private. Copy it to every node, and run there:",
      `kseg restore LOGDIR... --plan ${shellPath(saved)} --execute`,
    );
  else if (backups.size === 0) out.line("Nothing to do.");
  else if (nodes.some(({ outcome }) => outcome === "held"))
    say("These nodes now refuse to start. Run this again without --hold to restore them. To undo it:", undo);
  else say(`${style.good("Done.")} Once every node is restored, start them all. To undo it before then:`, undo);
}
