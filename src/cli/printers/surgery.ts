import type { EraseDetails, TruncateDetails } from "../../index.js";
import { formatCount, plural } from "../../text.js";
import type { DetailsView } from "./rewrite.js";
import { change } from "./words.js";

const RUNS_SHOWN = 8;

function describeErased({ records, offsets }: EraseDetails): string {
  if (records === 0) return "nothing";
  const runs = offsets
    .slice(0, RUNS_SHOWN)
    .map(({ firstOffset, lastOffset }) => (firstOffset === lastOffset ? firstOffset : `${firstOffset}-${lastOffset}`));
  const more = offsets.length > RUNS_SHOWN ? ", ..." : "";
  return `${plural(records, "record")}, at ${records === 1 ? "offset" : "offsets"} ${runs.join(", ")}${more}`;
}

export const eraseView: DetailsView<EraseDetails> = {
  facts(details, isPlan) {
    const facts: [string, string][] = [[isPlan ? "To erase" : "Erased", describeErased(details)]];
    if (details.leftoversRemoved > 0) facts.push(["Leftovers", `${plural(details.leftoversRemoved, ".deleted file")}`]);
    return facts;
  },
  columns: { ">Erased": ({ records }) => formatCount(records) },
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
