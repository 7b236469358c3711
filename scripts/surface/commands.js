// The commands and flags, read off their definitions.
import { buildProgram } from "#src/cli/program.js";
import { code, sentence, table } from "./markdown.js";

const { commands } = await buildProgram({ environment: { stdout: {}, stderr: {} } });

const operandsOf = (command) =>
  command.registeredArguments.map((operand) => `<${operand.name()}${operand.variadic ? "..." : ""}>`);
const usageOf = (command) => [command.name(), ...operandsOf(command)].join(" ");

/** These first took a single path. surface.txt may not lose a line, so it lists both forms. */
const RELEASED_WITH_ONE_PATH = ["lookup", "explain", "reindex", "repair", "erase", "truncate", "undo"];

/** For each command, its names and all that it takes. */
export const commandEntries = () =>
  commands.map((command) => {
    const flags = command.options.map(
      ({ flags, argChoices }) => flags + (argChoices ? `: ${argChoices.join(" | ")}` : ""),
    );
    const usage = `kseg ${usageOf(command)}`;
    const forms = RELEASED_WITH_ONE_PATH.includes(command.name())
      ? [usage.replace("...", ""), `also ${usage}`]
      : [usage];
    return [...forms, ...command.aliases().map((alias) => `alias ${alias}`), ...flags.sort()].join("\n  ");
  });

const effectOf = ({ description, argChoices }) =>
  sentence(description) + (argChoices ? `: ${argChoices.map(code).join(", ")}` : "");

/** The reference in docs/reference/commands.md. An option that three commands have, with one meaning, is listed once. */
export function commandReference() {
  // dump-log's flags are Kafka's, and the page on reading has them.
  const ours = commands.filter((command) => !["dump-log", "completion"].includes(command.name()));
  const optionsOf = (command) => command.options.filter((option) => !option.hidden);
  const keyOf = (option) => `${option.flags} ${option.description}`;
  const usersOf = (option) => ours.filter((command) => optionsOf(command).map(keyOf).includes(keyOf(option)));
  const isShared = (option) => usersOf(option).length >= 3;
  const names = (some) => some.map((command) => command.name()).join(", ");
  const takenBy = (option) => {
    const users = usersOf(option);
    const others = ours.filter((command) => !users.includes(command));
    if (others.length === 0) return "All";
    return others.length < users.length ? `All but ${names(others)}` : names(users);
  };

  const shared = new Map(
    ours
      .flatMap(optionsOf)
      .filter(isShared)
      .map((option) => [keyOf(option), option]),
  );
  const sectionOf = (command) => {
    const own = optionsOf(command).filter((option) => !isShared(option));
    const aliases = command.aliases().map((alias) => `, or ${code(alias)}`);
    return [
      `## ${command.name()}`,
      `${code(`kseg ${usageOf(command)}`)}${aliases.join("")}: ${command.summary()}.`,
      ...(own.length > 0 ? [own.map((option) => `- ${code(option.flags)}: ${effectOf(option)}`).join("\n")] : []),
    ];
  };
  return [
    "## Shared options",
    table(
      ["Option", "Effect", "Commands"],
      Array.from(shared.values(), (option) => [code(option.flags), effectOf(option), takenBy(option)]),
    ),
    ...ours.flatMap(sectionOf),
  ].join("\n\n");
}
