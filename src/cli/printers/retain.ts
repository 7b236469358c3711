import type { RetainDetails } from "../../index.js";
import { formatTime, plural } from "../../text.js";
import type { DetailsView } from "./rewrite.js";
import { change, formatMinute } from "./words.js";

const RULES = {
  "log-start": "below the log start",
  size: "over retention.bytes",
  time: "past retention.ms",
  free: "to free space",
};

const logStart = (details: RetainDetails) => change(details.logStartOffsetBefore, details.logStartOffsetAfter);

const oldestLeft = ({ oldestTimestampAfter: time }: RetainDetails): [string, string][] =>
  time === null ? [] : [["Oldest left", formatTime(time)]];

export const retainView: DetailsView<RetainDetails> = {
  facts: (details, isPlan) => [
    ...Object.entries(RULES).flatMap(([rule, reason]): [string, string][] => {
      const segments = details.deleted.filter((segment) => segment.rule === rule);
      if (segments.length === 0) return [];
      const offsets = `offsets ${segments[0].baseOffset} to ${segments[segments.length - 1].endOffset - 1}`;
      return [[isPlan ? "To delete" : "Deleted", `${offsets}: ${plural(segments.length, "segment")} ${reason}`]];
    }),
    ["Log start", logStart(details)],
    ["Log end", String(details.logEndOffset)],
    ...oldestLeft(details),
  ],
  columns: {
    ">New start": ({ logStartOffsetAfter }) => String(logStartOffsetAfter),
    "Oldest (UTC)": ({ oldestTimestampAfter: time }) => (time === null ? "" : formatMinute(time)),
  },
};
