import { locateTarget } from "#src/cluster/locate.js";
import { loadSettings } from "#src/cluster/settings/settings.js";
import { Context } from "#src/io/context.js";

/** The settings that kseg finds for a partition: `{ cluster, topic }`. */
export async function settingsAt(directory, options = {}, context = new Context()) {
  const target = locateTarget(context.disk, directory);
  const cluster = await loadSettings(context, target, options);
  return { cluster, topic: cluster.forPartition(target.location) };
}

/** One setting as a plan shows it: `{ name, value, source }`. */
export function shown(settings, name) {
  settings.get(name);
  return settings.used().find((setting) => setting.name === name);
}
