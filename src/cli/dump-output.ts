/** Connects the library's dumps to the terminal. */

import type { DumpDestination } from "../index.js";
import type { KsegError } from "../text.js";
import { EXIT, exitCodeOf } from "./exit-codes.js";
import { withFlagNames } from "./flag-names.js";
import type { Terminal } from "./terminal.js";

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
  return {
    ...terminal.libraryOptions,
    colors: terminal.style,
    onRemark: (text: string) => terminal.remark(withFlagNames({ notes: text }, terminal.args).notes),
    onProblem(problem: KsegError) {
      terminal.raiseExitCode(["damaged", "not-found"].includes(problem.code) ? EXIT.found : exitCodeOf(problem));
      // Every partition of a log directory meets the same garbled checkpoint.
      if (!shown.has(problem.message)) terminal.error(problem);
      if (problem.position === undefined) shown.add(problem.message);
    },
  };
}
