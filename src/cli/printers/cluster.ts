import type { ClusterResult } from "../../index.js";
import { formatBytes, formatCount, plural, printable } from "../../text.js";
import { renderTable, wrap } from "../table.js";
import type { Terminal } from "../terminal.js";
import { printFindings } from "./findings.js";

type Health = ClusterResult["topics"][number]["partitions"][number];
type Partition = ClusterResult["partitions"][number];

/** Of partitions, and of one step's commands. */
const MAX_LISTED = 20;
const INDENT = "     ";

const list = (ids: readonly number[]) => ids.join(", ") || "none";

export function printCluster(terminal: Terminal, result: ClusterResult, showsAll = false): void {
  const { out, style } = terminal;
  const { clusterId, nodes, topics, partitions, findings, counts, steps } = result;
  const isHealthy = counts.error + counts.warning === 0;
  const size = formatBytes(nodes.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0));
  const contents = [
    plural(nodes.length, "node"),
    plural(topics.length, "topic"),
    plural(partitions.length, "partition"),
    size,
  ];
  out.line(wrap(printable(`Cluster${clusterId === null ? "" : ` ${clusterId}`}: ${contents.join(", ")}.`)));
  printQuorum(terminal, result, showsAll || !isHealthy);
  for (const { id, nextStart } of nodes) if (nextStart === "refused") out.line(style.bad(`Node ${id} will not start.`));
  if (showsAll || !isHealthy) {
    out.line();
    printTopics(terminal, result, showsAll);
    // The commands are in the steps, where they have their order.
    const shown = findings.filter(({ severity }) => showsAll || severity !== "note");
    printFindings(
      terminal,
      shown.map((one) => ({
        ...one,
        file: one.node === null ? one.file : `node ${one.node}: ${one.file}`,
        command: null,
      })),
    );
  }
  if (steps.length > 0) out.line(style.strong("What to do, in this order"));
  for (const [slot, { node, action, commands }] of steps.entries()) {
    const text = wrap(printable(node === null ? action : `On node ${node}: ${action}`), INDENT);
    out.line(`${slot + 1}. `.padStart(INDENT.length) + text.trimStart());
    const listed = showsAll ? commands : commands.slice(0, MAX_LISTED);
    for (const command of listed) out.line(`${INDENT}${style.faint("$")} ${style.command(command)}`);
    if (listed.length < commands.length) out.line(style.faint(INDENT + more(commands.length - listed.length)));
  }
  if (steps.length > 0) out.line();
  for (const note of result.notes) out.line(wrap(printable(`Note: ${note}.`)));
  const tally = `${plural(counts.error, "error")}, ${plural(counts.warning, "warning")}, ${plural(counts.note, "note")}.`;
  out.line(isHealthy ? style.good("Nothing is wrong.") : style.bad(tally));
}

const more = (count: number) => `and ${formatCount(count)} more, which --all lists`;

function printQuorum({ out, style }: Terminal, { quorum }: ClusterResult, showsCopies: boolean): void {
  if (!quorum) return;
  const { voters, copies, best, canElect } = quorum;
  const verdict = canElect === null ? "may or may not be able to" : canElect ? "can" : "cannot";
  out.line(wrap(`The quorum (voters ${list(voters)}) ${verdict} elect a leader that has the metadata.`));
  if (!showsCopies) return;
  const rows = copies.map(({ node, state, logEndOffset, leaderEpoch }) => [
    `  node ${node}`,
    String(logEndOffset ?? "-"),
    String(leaderEpoch ?? "-"),
    (best.includes(node) ? "best" : state === "intact" ? "behind" : state) +
      (voters.includes(node) ? "" : ", not a voter"),
  ]);
  out.line(renderTable(style, ["  Metadata log", ">End", ">Epoch", "Copy"], rows));
}

function printTopics(terminal: Terminal, { topics, partitions }: ClusterResult, showsAll: boolean): void {
  const { out, style } = terminal;
  let slot = 0;
  let count = 0;
  for (const { name, settings, partitions: all } of topics) {
    const shown = all
      .map((health) => [health, partitions[slot++]] as const)
      .filter(
        ([{ good, missing }, { replicas }]) =>
          showsAll || (good.length < replicas.length + missing.length && ++count <= MAX_LISTED),
      );
    if (shown.length === 0) continue;
    const overrides = Object.entries(settings ?? {}).map((setting) => setting.join("="));
    out.line(style.strong(wrap(printable(`Topic ${name}${overrides.length > 0 ? `: ${overrides.join(", ")}` : ""}`))));
    for (const [health, partition] of shown) printPartition(terminal, health, partition);
    out.line();
  }
  if (count > MAX_LISTED) out.line(style.faint(`${more(count - MAX_LISTED)}\n`));
}

function printPartition(
  { out, style }: Terminal,
  health: Health,
  { topic, partition, best, replicas }: Partition,
): void {
  const { leader, isr, damaged, missing, unknown, losses } = health;
  const assignment =
    health.replicas && isr
      ? `: replicas ${list(health.replicas)}; leader ${leader ?? "none"}; in sync ${list(isr)}`
      : "";
  out.line(wrap(printable(`${topic}-${partition}${assignment}`), "  "));
  const row = (node: number, figures: (number | null)[], state: string) => {
    const loss = losses.find((one) => one.node === node);
    const lost = loss ? `${loss.firstOffset} to ${loss.lastOffset}, ${formatCount(loss.committedCount)} committed` : "";
    return [`    ${node}`, ...figures.map((figure) => String(figure ?? "-")), state, lost];
  };
  const rows = [
    ...replicas.map(({ node, logStartOffset, logEndOffset, leaderEpoch, divergesAt }) => {
      const isBehind = losses.some((one) => one.node === node);
      const states = [
        best.includes(node) && "best",
        damaged.includes(node) && "damaged",
        divergesAt === null ? isBehind && "behind" : `diverges at ${divergesAt}`,
      ];
      return row(node, [logStartOffset, logEndOffset, leaderEpoch], states.filter(Boolean).join(", ") || "behind");
    }),
    ...missing.map((node) => row(node, [null, null, null], "missing")),
    ...unknown.map((node) => row(node, [null, null, null], "unknown")),
  ];
  out.line(
    renderTable(
      style,
      ["    Node", ">Start", ">End", ">Epoch", "Copy", losses.length > 0 ? "Electing it loses" : ""],
      rows,
    ),
  );
}
