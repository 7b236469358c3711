/** The flags for running a command from cron. */

import { type Command, Option } from "commander";
import type { Severity } from "../index.js";
import { EXIT } from "./exit-codes.js";
import type { Terminal } from "./terminal.js";

type Findings = readonly { readonly code: string; readonly severity: Severity }[];

export const SEVERITIES: readonly Severity[] = ["error", "warning", "note"];

export interface FormatFlags {
  readonly format?: "text" | "prometheus";
}

export interface FailureFlags {
  readonly failOn?: Severity;
  readonly quietOnSuccess?: boolean;
}

export const addFormatOption = (command: Command): Command =>
  command
    .optionsGroup("Monitoring:")
    .addOption(
      new Option("--format <name>", "text, or metrics for the node exporter")
        .choices(["text", "prometheus"])
        .conflicts(["json", "quietOnSuccess"]),
    );

export const addFailureOptions = (command: Command): Command =>
  command
    .optionsGroup("Monitoring:")
    .addOption(
      new Option(
        "--fail-on <severity>",
        "exit with 1 for findings of this severity or worse (default: warning)",
      ).choices(SEVERITIES),
    )
    .option("--quiet-on-success", "print no report if the exit code is 0");

export function exitCodeOfFindings(findings: Findings, failOn: Severity = "warning"): number {
  if (findings.some(({ code }) => code === "not-checked")) return EXIT.refused;
  const failing = SEVERITIES.slice(0, SEVERITIES.indexOf(failOn) + 1);
  return findings.some(({ severity }) => failing.includes(severity)) ? EXIT.found : EXIT.ok;
}

/** Sets the exit code by a result's findings, and shows the result unless that code is 0 and `--quiet-on-success` is given. */
export function showFindings<Result extends { findings: Findings; problems?: readonly unknown[] }>(
  terminal: Terminal,
  result: Result,
  { failOn, quietOnSuccess }: FailureFlags,
  print: (terminal: Terminal, result: Result) => void,
): void {
  terminal.raiseExitCode(exitCodeOfFindings(result.findings, failOn));
  if (!quietOnSuccess || terminal.exitCode !== EXIT.ok || result.problems?.length) terminal.show(result, print);
}
