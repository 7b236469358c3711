import { type UndoDetails, type UndoOptions, undo } from "../../index.js";
import { plural } from "../../text.js";
import { addCommonOptions, addExamples, type Flags } from "../options.js";
import type { DetailsView } from "../printers/rewrite.js";
import type { CommandDefinition } from "../program.js";
import { EXECUTE_HELP, presentReport, writingOptionsOf } from "../writing.js";

const restored = ({ filesRestored }: UndoDetails) => plural(filesRestored, "file");

const undoView: DetailsView<UndoDetails> = {
  facts: (details, isPlan) => [[isPlan ? "To restore" : "Restored", restored(details)]],
  columns: { ">Restored": restored },
};

export const defineUndo: CommandDefinition = (program, terminal) => {
  const command = program
    .command("undo")
    .summary("undo a change that was made with --backup")
    .description(
      "Restores the files of each partition in a backup, with their bytes, owners, modes and mtimes. It refuses a partition " +
        "that has been written to since, and leaves the backup as it is.",
    )
    .argument("<backup...>", "the directory given to --backup, or one partition's folder in it")
    .option("--execute", EXECUTE_HELP)
    .action(async (backups: string[], flags: Flags<UndoOptions>) => {
      presentReport(terminal, flags, await undo(backups, writingOptionsOf(terminal, flags)), undoView);
    });
  addExamples(addCommonOptions(command), {
    "kseg undo /mnt/backup": "See what would be restored",
    "kseg undo /mnt/backup/orders-0 --execute": "Restore one partition",
  });
};
