import { locateTarget } from "#src/cluster/locate.js";
import { Node } from "#src/cluster/node.js";
import { Context } from "#src/io/context.js";

/** The settings that kseg finds for a partition: `{ node, topic }`. */
export async function settingsAt(directory, options = {}, context = new Context()) {
  const target = locateTarget(context.disk, directory);
  const node = await Node.open(context, target, options);
  return { node, topic: node.settingsOf(target.location) };
}

/** One setting as a plan shows it: `{ name, value, source }`. */
export function shown(settings, name) {
  settings.get(name);
  return settings.used().find((setting) => setting.name === name);
}
