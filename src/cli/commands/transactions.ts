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
      "Lists the transactions that block read_committed consumers, and checks them against __transaction_state. " +
        "For one that is older than transaction.max.timeout.ms, it prints the command that aborts it.",
    )
    .argument("[path...]", "partitions or log directories")
    .option(
      "--transaction-state <path>",
      "another location of __transaction_state partitions (repeatable)",
      repeated(String),
    )
    .option("--bootstrap-server <host:port>", "the address to use in the abort command (default: localhost:9092)")
    .option("--now <time>", "the current time; for a copy, the time when it was made", parsedBy(parseTime))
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
