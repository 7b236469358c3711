// The commands and flags, read off their definitions.
import { buildProgram } from "#src/cli/program.js";

const { commands } = await buildProgram({ environment: { stdout: {}, stderr: {} } });

const operandsOf = (command) =>
  command.registeredArguments.map((operand) => `<${operand.name()}${operand.variadic ? "..." : ""}>`);
const usageOf = (command) => [command.name(), ...operandsOf(command)].join(" ");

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

const code = (text) => `\`${text}\``;
const sentence = (text) => text[0].toUpperCase() + text.slice(1);
const effectOf = ({ description, argChoices }) =>
  sentence(description) + (argChoices ? `: ${argChoices.map(code).join(", ")}` : "");

/** Padded as the formatter would. */
function table(head, body) {
  const rows = [head, ...body].map((cells) => cells.map((cell) => cell.replaceAll("|", "\\|")));
  const widths = head.map((_, column) => Math.max(...rows.map((cells) => cells[column].length)));
  rows.splice(
    1,
    0,
    widths.map((width) => "-".repeat(width)),
  );
  return rows.map((cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |`).join("\n");
}

/** The reference in docs/commands.md. An option that three commands have, with one meaning, is listed once. */
export function commandReference() {
  // dump-log's flags are Kafka's, and have their own page.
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
    return [
      `### ${command.name()}`,
      `${code(`kseg ${usageOf(command)}`)}${command
        .aliases()
        .map((alias) => `, also ${code(alias)}`)
        .join("")}`,
      command.description(),
      ...command.registeredArguments.map((operand) => `${code(`<${operand.name()}>`)}: ${operand.description}.`),
      ...(own.length > 0
        ? [
            table(
              ["Option", "Effect"],
              own.map((option) => [code(option.flags), effectOf(option)]),
            ),
          ]
        : []),
    ];
  };
  const linkTo = (command) => {
    const name = command.name();
    return `[${name}](${{ "dump-log": "dump-log.md", completion: "install.md#tab-completion" }[name] ?? `#${name}`})`;
  };
  return [
    "## All commands",
    table(
      ["Command", "Writes", "Purpose"],
      commands.map((command) => [
        linkTo(command),
        command.options.some(({ long }) => long === "--execute") ? "If asked" : "Never",
        sentence(command.summary()),
      ]),
    ),
    "## Shared options",
    "`dump-log` and `completion` take none of these. A command in which one has another meaning lists it as its own.",
    table(
      ["Option", "Effect", "Commands"],
      Array.from(shared.values(), (option) => [code(option.flags), effectOf(option), takenBy(option)]),
    ),
    "## Each command",
    ...ours.flatMap(sectionOf),
  ].join("\n\n");
}
