import { Argument } from "commander";
import { addExamples } from "../options.js";
import type { CommandDefinition } from "../program.js";

const WRITERS = {
  bash: async () => (await import("../completion/bash.js")).bashScript,
  zsh: async () => (await import("../completion/zsh.js")).zshScript,
  fish: async () => (await import("../completion/fish.js")).fishScript,
};

export const defineCompletion: CommandDefinition = (program, terminal) => {
  const command = program
    .command("completion")
    .summary("print a script for tab completion")
    .description("Prints a script that completes kseg's commands, flags and their values.")
    .addArgument(new Argument("<shell>", "the shell to write it for").choices(Object.keys(WRITERS)))
    .action(async (shell: keyof typeof WRITERS) => {
      const [write, { grammarOf }] = await Promise.all([WRITERS[shell](), import("../completion/grammar.js")]);
      terminal.out.text(write(grammarOf(program)));
    });
  addExamples(command, {
    "kseg completion bash > ~/.local/share/bash-completion/completions/kseg": "bash, with bash-completion",
    "kseg completion zsh > ~/.zfunc/_kseg": "zsh, with that directory in $fpath",
    "kseg completion fish > ~/.config/fish/completions/kseg.fish": "fish",
  });
};
