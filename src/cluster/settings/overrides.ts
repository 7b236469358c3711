/** Checks the topic settings that a user gives. */

import { KsegError, usageError } from "../../base/errors.js";
import { editDistance } from "../../base/human.js";
import { type Definition, IGNORED_TOPIC_SETTINGS, INTERNAL_SEGMENT_BYTES, TOPIC_SETTINGS } from "./definitions.js";

const DEFINITIONS = new Map<string, Definition>(Object.entries(TOPIC_SETTINGS));

/** Gives the values in Kafka's spelling. */
export function checkOverrides(config: Readonly<Record<string, string | number>>): Map<string, string> {
  const overrides = new Map<string, string>();
  for (const [name, value] of Object.entries(config)) {
    const definition = DEFINITIONS.get(name === INTERNAL_SEGMENT_BYTES ? "segment.bytes" : name);
    if (definition) overrides.set(name, checkValue(name, definition, String(value).trim()));
    else if (!IGNORED_TOPIC_SETTINGS.includes(name)) throw unknownName(name);
  }
  return overrides;
}

function checkValue(name: string, { type }: Definition, typed: string): string {
  let remedy = `it must be ${type.expected}`;
  try {
    const text = type.respell?.(typed) ?? typed;
    if (type.parse(text) !== undefined) return text;
  } catch (error) {
    if (!(error instanceof KsegError)) throw error;
    remedy = error.remedy ?? remedy;
  }
  throw usageError({ code: "invalid-setting", problem: `${name} cannot be "${typed}"`, remedy });
}

function unknownName(name: string): KsegError {
  const spellings = [...DEFINITIONS].flatMap(([meant, { synonyms }]) =>
    [meant, ...synonyms].map((spelling) => ({ spelling, meant })),
  );
  const typed = name.slice(0, 100).toLowerCase().replace(/[-_]/g, ".");
  const [nearest] = [...spellings, ...IGNORED_TOPIC_SETTINGS.map((meant) => ({ spelling: meant, meant }))]
    .map(({ spelling, meant }) => ({
      meant,
      distance: Math.min(editDistance(typed, spelling), editDistance(`log.${typed}`, spelling)),
    }))
    .sort((a, b) => a.distance - b.distance);
  return usageError({
    code: "unknown-setting",
    problem: `"${name}" is not a topic setting`,
    remedy:
      nearest.distance <= typed.length / 3
        ? `did you mean ${nearest.meant}?`
        : `those that kseg uses are ${[...DEFINITIONS.keys()].join(", ")}`,
  });
}
