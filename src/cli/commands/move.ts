import { type MoveDetails, type MoveOptions, move } from "../../index.js";
import { addBrokerSettingsOptions, addCommonOptions, addExamples, type Flags } from "../options.js";
import type { DetailsView } from "../printers/rewrite.js";
import type { CommandDefinition } from "../program.js";
import { EXECUTE_HELP, presentReport, writingOptionsOf } from "../writing.js";

const moveView: DetailsView<MoveDetails> = {
  facts: ({ from, to }) => [
    ["From", from],
    ["To", to],
  ],
  columns: { From: ({ from }) => from, To: ({ to }) => to },
};

export const defineMove: CommandDefinition = (program, terminal) => {
  const command = program
    .command("move")
    .summary("move partitions to another disk of the same node")
    .description(
      "Moves partitions of a stopped broker, with their checkpoint lines, to another of its log directories. It copies, " +
        "checks the copy, and only then deletes the original. With --balance it chooses the moves that even out the free space.",
    )
    .argument("[path...]", "partitions or, with --balance, the node's log directories")
    .option("--to <logdir>", "the log directory to move them to")
    .option("--balance", "even out the free space of the log directories")
    .option("--execute", EXECUTE_HELP)
    .option("--backup <dir>", "record where each partition was, for `kseg undo`")
    .action(async (paths: string[], flags: Flags<MoveOptions>) => {
      presentReport(terminal, flags, await move(paths, writingOptionsOf(terminal, flags)), moveView);
    });
  addExamples(addCommonOptions(addBrokerSettingsOptions(command)), {
    "kseg move logs/orders-0 --to /new-disk/kafka": "Plan to move one partition",
    "kseg move --balance logs /new-disk/kafka": "Plan to even out the free space of two disks",
  });
};
