/** Connects the library's dumps to the terminal. */

import type { DumpDestination } from "../index.js";
import type { KsegError } from "../text.js";
import { EXIT, exitCodeOf } from "./exit-codes.js";
import { withFlagNames } from "./flag-names.js";
import type { Terminal } from "./terminal.js";

const MAX_UNDECODABLE_SHOWN = 20;
const MORE_UNDECODABLE =
  "more records do not decode, and are not listed here; `kseg verify --deep --schemas` finds them all";

export const destinationOf = ({ out }: Terminal): DumpDestination => ({
  isTTY: out.sink.isTerminal,
  borrowsBytes: true,
  write(bytes) {
    out.flush();
    out.sink.write(bytes);
  },
});

/** The options with which `dump` and `lookup --key` colour their lines, and show what they could not read. */
export function dumpOptionsOf(terminal: Terminal) {
  const shown = new Set<string>();
  let undecodable = 0;
  return {
    ...terminal.libraryOptions,
    colors: terminal.style,
    onRemark: (text: string) => terminal.remark(withFlagNames({ notes: text }, terminal.args).notes),
    onProblem(problem: KsegError) {
      terminal.raiseExitCode(
        ["damaged", "not-found", "undecodable"].includes(problem.code) ? EXIT.found : exitCodeOf(problem),
      );
      // A wrong or missing schema gives one for every batch.
      if (problem.code === "undecodable" && ++undecodable > MAX_UNDECODABLE_SHOWN) {
        if (undecodable === MAX_UNDECODABLE_SHOWN + 1) terminal.remark(MORE_UNDECODABLE);
        return;
      }
      // Every partition of a log directory meets the same garbled checkpoint.
      if (!shown.has(problem.message)) terminal.error(problem);
      if (problem.position === undefined) shown.add(problem.message);
    },
  };
}
