import type { Command } from "commander";
import { type VerifyOptions, verify } from "../../index.js";
import {
  addFailureOptions,
  addFormatOption,
  type FailureFlags,
  type FormatFlags,
  showFindings,
} from "../monitoring.js";
import {
  addBrokerConfigOption,
  addCommonOptions,
  addExamples,
  addSchemaOptions,
  addSelectionOptions,
  addSettingsOptions,
  type Flags,
  optionsOf,
  positiveCount,
} from "../options.js";
import { printVerification } from "../printers/findings.js";
import { printVerifyMetrics } from "../printers/metrics.js";
import type { CommandDefinition } from "../program.js";
import type { Terminal } from "../terminal.js";

function addAction(command: Command, terminal: Terminal, indexesOnly: boolean): Command {
  return command
    .argument("[path...]", "files, partitions or log directories")
    .action(async (paths: string[], flags: Flags<VerifyOptions> & FailureFlags & FormatFlags) => {
      const result = await verify(paths, { ...optionsOf(terminal, flags), indexesOnly });
      if (result.state?.explanation) terminal.remark(`${result.state.explanation}.`);
      showFindings(terminal, result, flags, flags.format === "prometheus" ? printVerifyMetrics : printVerification);
    });
}

export const defineVerify: CommandDefinition = (program, terminal) => {
  const command = addAction(program.command("verify"), terminal, false)
    .summary("find problems that stop the broker or lose data, and how to fix them")
    .description(
      "Checks framing, checksums, offset order, every index and Kafka's other files, and predicts the broker's next " +
        "start. Exits with 1 if a broker cannot start or data is at risk.",
    )
    .option("--deep", "also decompress and decode every record");
  addFailureOptions(addFormatOption(command))
    .option(
      "--state <file>",
      "remember healthy segments in this file, and skip them until they change or are due to be read again",
    )
    .option(
      "--reread-every <runs>",
      "with --state, read each segment at least once in this many runs (default: 24)",
      positiveCount,
    );
  addExamples(addCommonOptions(addSettingsOptions(addSelectionOptions(addSchemaOptions(command)))), {
    "kseg verify /var/lib/kafka/data": "Will the broker start, and will it lose anything?",
    "kseg verify logs/orders-0 --deep": "Check every record of one partition",
    "kseg verify logs --state verify.state --quiet-on-success": "From cron: read little, and print only problems",
  });
};

export const defineVerifyIndex: CommandDefinition = (program, terminal) => {
  const command = addAction(program.command("verify-index"), terminal, true)
    .summary("check the indexes against their logs")
    .description("Checks every entry of the offset, time and transaction indexes against the log.");
  addExamples(addCommonOptions(addBrokerConfigOption(addSelectionOptions(addFailureOptions(command)))), {
    "kseg verify-index logs --topic 'orders*'": "The indexes of some topics",
  });
};
