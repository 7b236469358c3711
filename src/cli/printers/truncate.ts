import type { TruncateDetails } from "../../index.js";
import type { DetailsView } from "./rewrite.js";
import { change } from "./words.js";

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
