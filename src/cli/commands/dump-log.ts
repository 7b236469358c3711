import { EXAMPLES, FLAGS } from "../dump-log/flags.js";
import { addExamples } from "../options.js";
import type { CommandDefinition } from "../program.js";

/** Only for help and completion: `run` hands the command line to dump-log itself, which has Kafka's flag syntax. */
export const defineDumpLog: CommandDefinition = (program) => {
  const command = program
    .command("dump-log")
    .summary("a drop-in replacement for kafka-dump-log.sh")
    .usage("--files <a,b,...> [options]")
    .description("Accepts the same flags as kafka-dump-log.sh, and prints the same output.")
    .helpOption(false);
  for (const [name, argument, effect] of FLAGS) command.option(`--${name} ${argument}`.trim(), effect);
  addExamples(command, EXAMPLES);
};
