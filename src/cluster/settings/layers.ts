/** Looks a setting up through its sources, strongest first. */

import { refusal } from "../../base/errors.js";
import { excerpt } from "../../codec/files/text.js";
import type { Definition } from "./definitions.js";
import { INTERNAL_SEGMENT_BYTES } from "./definitions.js";
import { isIntegerText } from "./values.js";

export type SettingSource = "flag" | "topic" | "internal-topic" | "broker" | "cluster" | "broker-config" | "default";

export interface UsedSetting {
  readonly name: string;
  /** As Kafka spells it, in the unit of `name`. */
  readonly value: string;
  readonly source: SettingSource;
}

export interface Layer {
  readonly source: SettingSource;
  readonly values: ReadonlyMap<string, string>;
  /** Where the values were read. */
  readonly file?: string;
}

export class LayeredSettings<Table extends Record<string, Definition>> {
  private readonly usedByName = new Map<string, UsedSetting>();

  constructor(
    private readonly table: Table,
    private readonly layers: readonly Layer[],
  ) {}

  /** Also remembers the setting as used. A value that Kafka would reject is an error, never a reason to look further. */
  get<Name extends keyof Table & string>(name: Name): NonNullable<ReturnType<Table[Name]["type"]["parse"]>> {
    const { type } = this.table[name];
    const { text, source, file, spelling = name } = this.find(name);
    const value = type.parse(text);
    if (value === undefined) {
      throw refusal({
        code: "invalid-setting",
        file,
        problem: `${spelling} is ${excerpt(text)}, but must be ${type.expected}`,
        remedy: source === "broker-config" ? "correct it" : `override it with \`config: { "${name}": "..." }\``,
      });
    }
    this.usedByName.set(name, { name, value: text, source });
    return value as NonNullable<ReturnType<Table[Name]["type"]["parse"]>>;
  }

  sourceOf(name: keyof Table & string): SettingSource {
    return this.find(name).source;
  }

  /** As it is spelled, valid or not. */
  textOf(name: keyof Table & string): string {
    return this.find(name).text;
  }

  /** In the order of first use. */
  used(): UsedSetting[] {
    return [...this.usedByName.values()];
  }

  private find(name: string): { text: string; source: SettingSource; file?: string; spelling?: string } {
    const { synonyms, defaultText } = this.table[name];
    for (const { source, values, file } of this.layers) {
      for (const spelling of spellingsIn(source, name, synonyms)) {
        const text = values.get(spelling)?.trim();
        if (text !== undefined) return { text: inTopicUnits(spelling, text), source, file, spelling };
      }
    }
    return { text: defaultText, source: "default" };
  }
}

/** Strongest first. */
function spellingsIn(source: SettingSource, name: string, synonyms: readonly string[]): readonly string[] {
  if (source === "broker-config") return synonyms;
  // A broker stores a dynamic `log.retention.hours`, and then ignores it.
  if (source === "broker" || source === "cluster") return synonyms.slice(0, 1);
  return name === "segment.bytes" ? [INTERNAL_SEGMENT_BYTES, name] : [name];
}

function inTopicUnits(spelling: string, text: string): string {
  if (!isIntegerText(text)) return text;
  // Any negative retention means no limit.
  if (spelling.includes("retention.") && !spelling.includes("delete.") && BigInt(text) < 0) return "-1";
  const scale = spelling.endsWith(".hours") ? 3_600_000n : spelling.endsWith(".minutes") ? 60_000n : 1n;
  return String(BigInt(text) * scale);
}
