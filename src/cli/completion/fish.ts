import type { Flag, Grammar, Subcommand, ValueGrammar } from "./grammar.js";

const OFFERS = { path: "-F", directory: "-f -a '(__fish_complete_directories)'", text: "-f" };

// Unlike other shells, fish has escapes inside single quotes.
const quoted = (text: string): string => `'${text.replace(/['\\]/g, "\\$&")}'`;

const offer = (value: ValueGrammar): string =>
  typeof value === "string" ? OFFERS[value] : `-f -a ${quoted(value.join(" "))}`;

function flagRule({ names, description, value }: Flag): string {
  const spellings = names.map((name) => (name.startsWith("--") ? `-l ${name.slice(2)}` : `-s ${name.slice(1)}`));
  return [...spellings, ...(value ? ["-r", offer(value)] : []), "-d", quoted(description)].join(" ");
}

const when = (condition: string, rules: readonly string[]): string =>
  rules.map((rule) => `complete -c kseg -n ${quoted(condition)} ${rule}\n`).join("");

const commandRule = ({ names, description }: Subcommand): string => `-a ${names[0]} -d ${quoted(description)}`;

const rulesOf = ({ names, flags, operand }: Subcommand): string =>
  when(`__kseg_command_is ${names.join(" ")}`, [offer(operand), ...flags.map(flagRule)]);

export const fishScript = ({ flags, commands }: Grammar): string => `function __kseg_command_is
    set -l words (commandline -opc)
    contains -- "$words[2]" $argv
end

complete -c kseg -f
${when("__fish_use_subcommand", [...flags.map(flagRule), ...commands.map(commandRule)])}
${commands.map(rulesOf).join("\n")}`;
