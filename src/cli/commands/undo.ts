import { plural } from "../../base/human.js";
import { undo } from "../../index.js";
import type { UndoDetails } from "../../rewrite/undo/undo.js";
import { addCommonOptions, addExamples } from "../options.js";
import type { DetailsView } from "../printers/rewrite.js";
import type { CommandDefinition } from "../program.js";
import { presentReport, type WritingFlags } from "../writing.js";

const restored = ({ filesRestored }: UndoDetails) => plural(filesRestored, "file");

const undoView: DetailsView<UndoDetails> = {
  facts: (details, isPlan) => [[isPlan ? "To restore" : "Restored", restored(details)]],
  columns: { ">Restored": restored },
};

export const defineUndo: CommandDefinition = (program, terminal) => {
  const command = program
    .command("undo")
    .summary("put back what --backup kept")
    .description(
      "Restores the files of each partition in a backup, with their bytes, owners, modes and mtimes. It refuses a partition " +
        "that has been written to since, and leaves the backup as it is.",
    )
    .argument("<backup>", "the directory given to --backup, or one partition's folder in it")
    .option("--execute", "make the change; without this it is only planned")
    .action(async (backup: string, flags: WritingFlags) => {
      const signal = terminal.environment.catchSignals?.();
      await presentReport(
        terminal,
        flags,
        await undo(backup, { ...terminal.libraryOptions, execute: flags.execute, signal }),
        undoView,
      );
    });
  addExamples(addCommonOptions(command), {
    "kseg undo /mnt/backup": "See what would be restored",
    "kseg undo /mnt/backup/orders-0 --execute": "Restore one partition",
  });
};
