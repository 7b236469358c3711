import type { Command } from "commander";
import { type VerifyOptions, verify } from "../../index.js";
import {
  addBrokerConfigOption,
  addCommonOptions,
  addExamples,
  addSelectionOptions,
  addSettingsOptions,
  type Flags,
  optionsOf,
} from "../options.js";
import { exitCodeOfFindings, printVerification } from "../printers/findings.js";
import type { CommandDefinition } from "../program.js";
import type { Terminal } from "../terminal.js";

function addAction(command: Command, terminal: Terminal, indexesOnly: boolean): Command {
  return command
    .argument("[path...]", "files, partitions or log directories")
    .action(async (paths: string[], flags: Flags<VerifyOptions>) => {
      const result = await verify(paths, { ...optionsOf(terminal, flags), indexesOnly });
      terminal.raiseExitCode(exitCodeOfFindings(result.findings));
      terminal.show(result, printVerification);
    });
}

export const defineVerify: CommandDefinition = (program, terminal) => {
  const command = addAction(program.command("verify"), terminal, false)
    .summary("find what is wrong, and what a broker would do with it")
    .description(
      "Checks framing, checksums, offset order, every index and the files beside them, and predicts the broker's next " +
        "start. Exits with 1 if anything stops a broker or threatens data.",
    )
    .option("--deep", "also decompress and decode every record");
  addExamples(addCommonOptions(addSettingsOptions(addSelectionOptions(command))), {
    "kseg verify /var/lib/kafka/data": "Will the broker start, and will it lose anything?",
    "kseg verify logs/orders-0 --deep": "One partition, down to each record",
  });
};

export const defineVerifyIndex: CommandDefinition = (program, terminal) => {
  const command = addAction(program.command("verify-index"), terminal, true)
    .summary("check the indexes against their logs")
    .description("Checks every entry of the offset, time and transaction indexes against the log.");
  addExamples(addCommonOptions(addBrokerConfigOption(addSelectionOptions(command))), {
    "kseg verify-index logs --topic 'orders*'": "The indexes of some topics",
  });
};
