import type { CommandDefinition } from "../program.js";

/** Only for the list of commands: `run` hands the command line to dump-log itself, which has Kafka's flag syntax. */
export const defineDumpLog: CommandDefinition = (program) => {
  program
    .command("dump-log")
    .summary("stand in for kafka-dump-log.sh")
    .usage("--files <a,b,...> [options]")
    .description("Takes the flags of kafka-dump-log.sh, and prints what it prints.")
    .helpOption("--help", "list the flags");
};
