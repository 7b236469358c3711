import { type SetAsideOptions, setAside } from "../../index.js";
import { addBrokerSettingsOptions, addCommonOptions, addExamples, type Flags } from "../options.js";
import { printSection } from "../printers/rewrite.js";
import type { CommandDefinition } from "../program.js";
import { commandWith, EXECUTE_HELP, writingOptionsOf } from "../writing.js";

export const defineSetAside: CommandDefinition = (program, terminal) => {
  const command = program
    .command("set-aside")
    .summary("move a replica or a stray file out of a log directory")
    .description(
      "Moves a partition, or a file or folder that is not Kafka's, out of a stopped broker's log directory. Unlike mv, it " +
        "first empties the clean-shutdown marker, so that the controller knows that data may be missing. It also says which node to start first.",
    )
    .argument("<path...>", "partitions, or other files and folders in a log directory")
    .option("--to <dir>", "where to put them, outside any log directory (required)")
    .option("--execute", EXECUTE_HELP)
    .action(async (paths: string[], flags: Flags<SetAsideOptions>) => {
      const { out, style } = terminal;
      const report = await setAside(paths, writingOptionsOf(terminal, flags));
      const command = flags.execute ? undefined : commandWith(terminal, ["--execute"]);
      terminal.show({ ...report, command }, (_, { moves, notes, warnings }) => {
        const lines = moves.map(({ from, to }) => `${from} -> ${to}`);
        printSection(terminal, style.strong(flags.execute ? "Moved" : "To move"), lines);
        printSection(terminal, style.strong("Notes"), notes);
        printSection(terminal, style.warning("Warnings"), warnings);
        if (command === undefined) out.line(style.good("Done."));
        else out.line(`This is a plan: nothing has changed. To carry it out:\n  ${style.command(command)}`);
      });
    });
  addExamples(addCommonOptions(addBrokerSettingsOptions(command)), {
    "kseg set-aside logs/orders-0 --to /mnt/aside": "Plan to move a replica out, so that the broker copies it again",
  });
};
