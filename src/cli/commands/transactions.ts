import { type TransactionsOptions, transactions } from "../../index.js";
import { EXIT } from "../exit-codes.js";
import {
  addBrokerSettingsOptions,
  addCommonOptions,
  addExamples,
  addSelectionOptions,
  type Flags,
  optionsOf,
  parsedBy,
  repeated,
} from "../options.js";
import { printTransactions } from "../printers/transactions.js";
import type { CommandDefinition } from "../program.js";
import { parseTime } from "../values.js";

export const defineTransactions: CommandDefinition = (program, terminal) => {
  const command = program
    .command("transactions")
    .summary("list open transactions, and how to abort those that hang")
    .description(
      "Lists the transactions that hold read_committed consumers back, and checks them against __transaction_state. " +
        "For one that has outlived transaction.max.timeout.ms, it prints the command that aborts it.",
    )
    .argument("[path...]", "partitions or log directories")
    .option("--transaction-state <path>", "where more of __transaction_state is (repeatable)", repeated(String))
    .option("--bootstrap-server <host:port>", "to write into the abort command (default: localhost:9092)")
    .option("--now <time>", "the clock; for a copy, when it was taken", parsedBy(parseTime))
    .action(async (paths: string[], flags: Flags<TransactionsOptions>) => {
      const result = await transactions(paths, optionsOf(terminal, flags));
      const hasOverdue = result.partitions.some((one) => one.transactions.some(({ isOverdue }) => isOverdue));
      if (hasOverdue) terminal.raiseExitCode(EXIT.found);
      terminal.show(result, printTransactions);
    });
  addExamples(addCommonOptions(addBrokerSettingsOptions(addSelectionOptions(command))), {
    "kseg transactions logs": "Is anything hanging on this broker?",
    "kseg transactions payments-0 --transaction-state /disk2/kafka": "Check a copy against its coordinator's log",
  });
};
