import { EXAMPLES, FLAGS } from "../dump-log/flags.js";
import { addExamples } from "../options.js";
import type { CommandDefinition } from "../program.js";

/** Only for help and completion: `run` hands the command line to dump-log itself, which has Kafka's flag syntax. */
export const defineDumpLog: CommandDefinition = (program) => {
  const command = program
    .command("dump-log")
    .summary("stand in for kafka-dump-log.sh")
    .usage("--files <a,b,...> [options]")
    .description("Takes the flags of kafka-dump-log.sh, and prints what it prints.")
    .helpOption(false);
  for (const [name, argument, effect] of FLAGS) command.option(`--${name} ${argument}`.trim(), effect);
  addExamples(command, EXAMPLES);
};
