import type { EraseDetails, TruncateDetails } from "../../index.js";
import { formatCount, plural } from "../../text.js";
import type { DetailsView } from "./rewrite.js";
import { change } from "./words.js";

const RUNS_SHOWN = 8;

type Runs = EraseDetails["offsets"];

export const describeRun = ({ firstOffset, lastOffset }: Runs[number]): string =>
  firstOffset === lastOffset ? String(firstOffset) : `${firstOffset}-${lastOffset}`;

export function describeRecords(count: number, offsets: Runs): string {
  if (count === 0) return "nothing";
  const runs = offsets.slice(0, RUNS_SHOWN).map(describeRun);
  const more = offsets.length > RUNS_SHOWN ? ", ..." : "";
  return `${plural(count, "record")}, at ${count === 1 ? "offset" : "offsets"} ${runs.join(", ")}${more}`;
}

export const eraseView: DetailsView<EraseDetails> = {
  facts(details, isPlan) {
    const facts: [string, string][] = [
      [isPlan ? "To erase" : "Erased", describeRecords(details.records, details.offsets)],
    ];
    if (details.undecodableRecords > 0)
      facts.push(["Not searched", describeRecords(details.undecodableRecords, details.undecodableOffsets)]);
    if (details.backupOf !== undefined) facts.push(["Backup of", details.backupOf]);
    if (details.leftoversRemoved > 0) facts.push(["Leftovers", `${plural(details.leftoversRemoved, ".deleted file")}`]);
    return facts;
  },
  columns: { ">Erased": ({ records }) => formatCount(records), "": ({ backupOf }) => (backupOf ? "backup" : "") },
};

const logStart = (details: TruncateDetails) => change(details.logStartOffsetBefore, details.logStartOffsetAfter);

export const truncateView: DetailsView<TruncateDetails> = {
  facts(details, isPlan) {
    const { logStartOffsetBefore, logStartOffsetAfter, logEndOffsetBefore, logEndOffsetAfter, cutOffset } = details;
    const removed = [
      [logStartOffsetBefore, logStartOffsetAfter],
      [cutOffset ?? logEndOffsetBefore, logEndOffsetBefore],
    ].flatMap(([first, end]) => (first < end ? [`${first} to ${end - 1}`] : []));
    return [
      [
        isPlan ? "To remove" : "Removed",
        removed.length > 0 ? `offsets ${removed.join(" and ")}` : "no readable record",
      ],
      ["Log start", logStart(details)],
      ["Log end", change(logEndOffsetBefore, logEndOffsetAfter)],
    ];
  },
  columns: {
    ">New start": (details) => String(details.logStartOffsetAfter),
    ">New end": (details) => String(details.logEndOffsetAfter),
  },
};
