import type { Sink } from "./output.js";

type Paint = (text: string) => string;

/** Colours by meaning. */
export type Style = Readonly<Record<"strong" | "faint" | "good" | "warning" | "bad" | "command", Paint>>;

const same: Paint = (text) => text;

export const PLAIN: Style = { strong: same, faint: same, good: same, warning: same, bad: same, command: same };

/** chalk is loaded only for a terminal, since it takes longer than many commands do. */
export async function styleFor(sink: Sink, isColorWanted: boolean): Promise<Style> {
  if (!sink.isTerminal || !isColorWanted || process.env.NO_COLOR || process.env.TERM === "dumb") return PLAIN;
  const { Chalk } = await import("chalk");
  const chalk = new Chalk({ level: 1 });
  return {
    strong: chalk.bold,
    faint: chalk.dim,
    good: chalk.green,
    warning: chalk.yellow,
    bad: chalk.red,
    command: chalk.cyan,
  };
}
