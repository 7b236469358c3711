import type { DiffResult } from "../../index.js";
import { formatCount, plural, printable, shellPath, toJson } from "../../text.js";
import { renderTable, shorten, wrap } from "../table.js";
import type { Terminal } from "../terminal.js";

type DiffSide = DiffResult["a"];
type Divergence = NonNullable<DiffResult["divergence"]>;

const PATH_WIDTH = 30;

export function printDiff({ out, style }: Terminal, result: DiffResult): void {
  const { a, b, equalRecords, differentRecords, divergence, problems } = result;
  const row = (
    name: string,
    { path, logStartOffset, logEndOffset, leaderEpoch, highWatermark, ownRecords }: DiffSide,
  ) => [
    name,
    shorten(printable(path), PATH_WIDTH),
    String(logStartOffset),
    String(logEndOffset),
    String(leaderEpoch ?? "-"),
    String(highWatermark ?? "-"),
    formatCount(ownRecords),
  ];
  out.line(
    `${renderTable(style, ["", "Path", ">Start", ">End", ">Epoch", ">Committed", ">Only here"], [row("A", a), row("B", b)])}\n`,
  );
  const different = differentRecords > 0 ? `, ${formatCount(differentRecords)} different` : "";
  out.line(`${plural(equalRecords, "record")} equal${different}.`);
  if (problems.length > 0) out.line("Records that could not be read count as missing.");
  if (result.isCompactionAssumed) out.line(wrap(explainAssumption(result)));
  out.line(wrap(explain(result)));
  for (const { path } of divergence ? [a, b] : [])
    out.line(`  ${style.command(`kseg lookup ${shellPath(path)} --offset ${divergence?.offset}`)}`);
  for (const line of describeRecords(result)) out.line(line);
  if (result.best || divergence) out.line(wrap(explainElection(result)));
}

/** With schemas: the fields that differ, or else each record. */
function describeRecords({ a, b, divergence }: DiffResult): string[] {
  const { changes = [] } = divergence ?? {};
  const differences = changes.map((it) => `  ${it.path}: ${it.a ?? "absent"} in A, ${it.b ?? "absent"} in B`);
  if (changes.length > 0) return ["These fields differ:", ...differences];
  return [a, b].flatMap(({ record }, side) => {
    if (!record) return [];
    const key = "decodedKey" in record ? record.decodedKey : record.key;
    const value = "decodedValue" in record ? record.decodedValue : record.value;
    const problem = record.valueProblem ?? record.keyProblem;
    return `${"AB"[side]} has key=${toJson(key)} value=${toJson(value)}${problem ? ` undecoded=${toJson(problem)}` : ""}`;
  });
}

function explainElection({ a, b, best, truncationOffset, divergence }: DiffResult): string {
  const unnoticed = "Brokers compare only leader epochs, so they would not notice the difference.";
  if (!best) return `Neither is the better copy. ${unnoticed}`;
  const [kept, other, name, otherName] = best === "a" ? [a, b, "A", "B"] : [b, a, "B", "A"];
  const isNewer = (kept.leaderEpoch ?? -1) > (other.leaderEpoch ?? kept.leaderEpoch ?? -1);
  const verdict = `A cluster would keep ${name}, ${isNewer ? "whose last batch has the higher leader epoch" : "the longer"}.`;
  if (truncationOffset === null) return divergence ? `${verdict} ${unnoticed}` : verdict;
  return `${verdict} Once it leads, ${otherName} loses offsets ${truncationOffset} to ${other.logEndOffset - 1}.`;
}

function explain({ verdict, a, b, divergence }: DiffResult): string {
  if (divergence) return `They diverge at offset ${divergence.offset}: ${explainDivergence(divergence)}. To see it:`;
  const [shorter, longer] = a.logEndOffset < b.logEndOffset ? "AB" : "BA";
  const ends = [a.logEndOffset, b.logEndOffset];
  const causes = [
    a.logStartOffset !== b.logStartOffset && "retention",
    a.ownRecords + b.ownRecords > 0 && "compaction",
  ];
  const apart = causes.some(Boolean) ? `, apart from what ${causes.filter(Boolean).join(" and ")} would remove` : "";
  if (verdict === "disjoint")
    return `They have no offset in common: ${longer} holds nothing below the end of ${shorter}.`;
  if (verdict !== "behind") return `They are the same${apart}.`;
  return `${shorter} is behind: it lacks offsets ${Math.min(...ends)} to ${Math.max(...ends) - 1}. Up to there they agree${apart}.`;
}

function explainAssumption({ a, b }: DiffResult): string {
  const first = Math.min(...[a, b].flatMap(({ firstOwnOffset }) => firstOwnOffset ?? []));
  return (
    "The topic's policy is unknown, so it is assumed to be compacted. With --config cleanup.policy=delete, they " +
    `diverge at offset ${first}.`
  );
}

function explainDivergence({ kind, fields = [] }: Divergence): string {
  if (kind === "different") return `the two records differ in ${fields.join(", ")}`;
  return `only ${kind === "only-in-a" ? "A" : "B"} has a record there, and compaction does not explain that`;
}
