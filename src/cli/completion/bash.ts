import type { Flag, Grammar, Subcommand, ValueGrammar } from "./grammar.js";

const offer = (value: ValueGrammar): string =>
  typeof value === "string" ? `kind=${value}` : `words="${value.join(" ")}"`;

const namesOf = (named: readonly (Flag | Subcommand)[]): string[] => named.flatMap(({ names }) => names);

function branch({ names, flags, operand }: Subcommand): string {
  const values = flags.flatMap((flag) => (flag.value ? [`${flag.names.join(" | ")}) ${offer(flag.value)} ;;`] : []));
  const cases = [...values, `*) if [[ $current == -* ]]; then ${offer(namesOf(flags))}; else ${offer(operand)}; fi ;;`];
  return `    ${names.join(" | ")})
      case $previous in
        ${cases.join("\n        ")}
      esac
      ;;`;
}

export const bashScript = ({ flags, commands }: Grammar): string => `_kseg() {
  local current=$2 previous=$3 words= kind=text
  # In --flag=value, bash takes the sign for a word.
  [[ $previous == = ]] && previous=\${COMP_WORDS[COMP_CWORD - 2]}
  if ((COMP_CWORD == 1)); then
    if [[ $current == -* ]]; then ${offer(namesOf(flags))}; else ${offer(commands.map(({ names }) => names[0]))}; fi
  else
    case \${COMP_WORDS[1]} in
${commands.map(branch).join("\n")}
    esac
  fi
  COMPREPLY=($(compgen -W "$words" -- "$current"))
  case $kind in
    directory) compopt +o default -o dirnames ;;
    text) compopt +o default ;;
  esac 2>/dev/null
}
complete -o default -F _kseg kseg
`;
