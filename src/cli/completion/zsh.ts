import { shellWord } from "../../text.js";
import type { Flag, Grammar, Subcommand, ValueGrammar } from "./grammar.js";

const ACTIONS = { path: "_files", directory: "_files -/", text: " " };

const action = (value: ValueGrammar): string => (typeof value === "string" ? ACTIONS[value] : `(${value.join(" ")})`);

function specifications({ names, description, value }: Flag): string[] {
  const explanation = `[${description.replace(/[[\]\\:]/g, "\\$&")}]`;
  if (!value) return names.map((name) => name + explanation);
  // The star offers it again, as many may be repeated.
  return names.map((name) => `*${name}${name.startsWith("--") ? "=" : "+"}${explanation}:value:${action(value)}`);
}

const continued = (words: readonly string[]): string => words.map((word) => ` \\\n      ${shellWord(word)}`).join("");

// With a specification that offers nothing, zsh would list the flag that matches instead of inserting it.
const operands = (operand: ValueGrammar): string[] => (operand === "text" ? [] : [`*:argument:${action(operand)}`]);

const branch = ({ names, flags, operand }: Subcommand): string =>
  `    ${names.join(" | ")}) _arguments${continued([...flags.flatMap(specifications), ...operands(operand)])} ;;`;

export const zshScript = ({ flags, commands }: Grammar): string => `#compdef kseg

_kseg() {
  if ((CURRENT == 2)) && [[ $PREFIX == -* ]]; then
    _arguments${continued(flags.flatMap(specifications))}
    return
  elif ((CURRENT == 2)); then
    local -a choices=(${continued(commands.map(({ names, description }) => `${names[0]}:${description}`))})
    _describe command choices
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
${commands.map(branch).join("\n")}
  esac
}

# From $fpath this file is the function, and sourced it only defines it.
if [[ $funcstack[1] == _kseg ]]; then _kseg "$@"; else compdef _kseg kseg; fi
`;
