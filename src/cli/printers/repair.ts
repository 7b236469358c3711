import { basename } from "node:path";
import type { ReindexDetails, RepairDetails, RepairReport } from "../../index.js";
import { formatBytes, formatCount, plural } from "../../text.js";
import { withFlagNames } from "../flag-names.js";
import { exitCodeOfFindings } from "../monitoring.js";
import type { Terminal } from "../terminal.js";
import { printFindings } from "./findings.js";
import type { DetailsView } from "./rewrite.js";

type Loss = RepairDetails["losses"][number];

const FILES_SHOWN = 6;
const FIXES_SHOWN = 20;
const PARTITIONS_SHOWN = 10;

function listed(label: string, all: readonly string[], limit: number): [string, string][] {
  const more = all.length > limit ? [`and ${formatCount(all.length - limit)} more, which --json lists`] : [];
  return [...all.slice(0, limit), ...more].map((line, slot) => [slot > 0 ? "" : label, line]);
}

export const reindexView: DetailsView<ReindexDetails> = {
  facts: ({ rebuilt }, isPlan) => listed(isPlan ? "To rebuild" : "Rebuilt", rebuilt, FILES_SHOWN),
  columns: { ">Indexes": ({ rebuilt }) => formatCount(rebuilt.length) },
};

function offsetsOf({ firstOffset, lastOffset }: Loss): string {
  if (lastOffset === null) return `offsets from ${firstOffset} on`;
  return lastOffset === firstOffset ? `offset ${firstOffset}` : `offsets ${firstOffset} to ${lastOffset}`;
}

function describeLoss(loss: Loss): string {
  const { file, position, sizeBytes, problem, mayHoldMarker } = loss;
  const place = sizeBytes > 0 ? `${formatBytes(sizeBytes)} at byte ${position} of ${basename(file)}: ` : "";
  return `${offsetsOf(loss)}${mayHoldMarker ? ", perhaps with a transaction marker" : ""} (${place}${problem})`;
}

export const repairView: DetailsView<RepairDetails> = {
  facts: ({ fixes, losses }, isPlan) => [
    ...listed(
      isPlan ? "To fix" : "Fixed",
      fixes.map(({ file, action }) => `${basename(file)}: ${action}`),
      FIXES_SHOWN,
    ),
    ...listed(isPlan ? "To be lost" : "Lost", losses.map(describeLoss), FIXES_SHOWN),
  ],
  columns: {
    ">Fixes": ({ fixes }) => formatCount(fixes.length),
    ">Lost ranges": ({ losses }) => formatCount(losses.length),
  },
  isShownInFull: ({ fixes, losses }, changedCount) =>
    losses.length > 0 || (fixes.length > 0 && changedCount <= PARTITIONS_SHOWN),
};

/** Sets the exit code by the findings that are left, and gives a view the means to show them. */
export function remainingOf(
  terminal: Terminal,
  { remaining }: RepairReport<unknown>,
): Pick<DetailsView<unknown>, "printRemaining"> {
  if (remaining.length === 0) return {};
  terminal.raiseExitCode(exitCodeOfFindings(remaining));
  const count = remaining.reduce((sum, finding) => sum + finding.count, 0);
  return {
    printRemaining() {
      terminal.out.line(terminal.style.bad(`This leaves ${plural(count, "finding")} for you to decide on.\n`));
      printFindings(terminal, withFlagNames(remaining, terminal.args));
    },
  };
}
