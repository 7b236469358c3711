/** The options that say where a topic's settings come from. */
import type { Command } from "commander";
import { usageError } from "../base/errors.js";
import type { SettingsOptions } from "../cluster/settings/settings.js";
import { repeated } from "./options.js";

export interface SettingsFlags {
  readonly config?: [name: string, value: string][];
  readonly brokerConfig?: string;
  readonly metadataDir?: string;
}

function parseAssignment(text: string): [string, string] {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (name !== undefined) return [name.trim(), value];
  throw usageError({
    code: "invalid-value",
    problem: `"${text}" is not name=value`,
    remedy: "write it like retention.ms=7d",
  });
}

export function addSettingsOptions(command: Command): Command {
  command
    .optionsGroup("Settings:")
    .option("--config <name=value>", "a topic setting, by Kafka's name (repeatable)", repeated(parseAssignment));
  return addBrokerSettingsOptions(command);
}

/** For commands that go by no topic setting. */
export function addBrokerSettingsOptions(command: Command): Command {
  return command
    .optionsGroup("Settings:")
    .option("--broker-config <file>", "the broker's server.properties")
    .option("--metadata-dir <dir>", "where __cluster_metadata-0 is, if elsewhere");
}

/** Of two `--config` with one name, the later wins. */
export const settingsOf = (flags: SettingsFlags): SettingsOptions => ({
  config: Object.fromEntries(flags.config ?? []),
  brokerConfig: flags.brokerConfig,
  metadataDirectory: flags.metadataDir,
});
