import { formatCount, plural } from "../../base/human.js";
import type { ReindexDetails } from "../../rewrite/reindex.js";
import type { MendingReport } from "../../rewrite/repair/examination.js";
import type { Terminal } from "../terminal.js";
import { exitCodeOfFindings, printFindings } from "./findings.js";
import type { DetailsView } from "./rewrite.js";

const FILES_SHOWN = 6;

export const reindexView: DetailsView<ReindexDetails> = {
  facts({ rebuilt }, isPlan) {
    const more = rebuilt.length > FILES_SHOWN ? [`and ${formatCount(rebuilt.length - FILES_SHOWN)} more`] : [];
    const lines = [...rebuilt.slice(0, FILES_SHOWN), ...more];
    return lines.map((line, slot) => [slot > 0 ? "" : isPlan ? "To rebuild" : "Rebuilt", line]);
  },
  columns: { ">Indexes": ({ rebuilt }) => formatCount(rebuilt.length) },
};

/** Sets the exit code by the findings that are left, and gives a view the means to show them. */
export function remainingOf(
  terminal: Terminal,
  { remaining }: MendingReport<unknown>,
): Pick<DetailsView<unknown>, "printRemaining"> {
  if (remaining.length === 0) return {};
  terminal.raiseExitCode(exitCodeOfFindings(remaining));
  const count = remaining.reduce((sum, finding) => sum + finding.count, 0);
  return {
    printRemaining() {
      terminal.out.line(terminal.style.bad(`This leaves ${plural(count, "finding")} for you to decide on.\n`));
      printFindings(terminal, remaining);
    },
  };
}
