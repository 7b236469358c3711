/** What can be typed, read off the command definitions, in terms that every shell has. */
import type { Command, Option } from "commander";

/** A list is the words to choose from. There is nothing to offer for `text`. */
export type ValueGrammar = "path" | "directory" | "text" | readonly string[];

export interface Flag {
  /** With their dashes. */
  readonly names: readonly string[];
  readonly description: string;
  /** Absent for a switch. */
  readonly value?: ValueGrammar;
}

export interface Subcommand {
  /** Its name, then its aliases. */
  readonly names: readonly string[];
  readonly description: string;
  readonly flags: readonly Flag[];
  readonly operand: ValueGrammar;
}

export interface Grammar {
  /** Those that go before a command. */
  readonly flags: readonly Flag[];
  readonly commands: readonly Subcommand[];
}

export function grammarOf(program: Command): Grammar {
  const help = program.createHelp();
  const flagsOf = (command: Command) => help.visibleOptions(command).map(flagOf);
  const operandOf = (command: Command): ValueGrammar => {
    if (command.name() === "help") return program.commands.map((each) => each.name());
    const [argument] = command.registeredArguments;
    return argument ? (argument.argChoices ?? "path") : "text";
  };
  const commands = help.visibleCommands(program).map((command) => ({
    names: [command.name(), ...command.aliases()],
    description: help.subcommandDescription(command),
    flags: flagsOf(command),
    operand: operandOf(command),
  }));
  return { flags: flagsOf(program), commands };
}

function flagOf(option: Option): Flag {
  const names = [option.short, option.long].filter((name) => name !== undefined);
  return { names, description: option.description, value: option.required ? flagValueOf(option) : undefined };
}

function flagValueOf({ argChoices, flags }: Option): ValueGrammar {
  if (argChoices) return argChoices;
  if (flags.endsWith("<dir>")) return "directory";
  return /<(file|path)>|^--files /.test(flags) ? "path" : "text";
}
