/**
 * Replays a schema registry's topic. Keys and values are JSON:
 *
 *   {"keytype":"SCHEMA","subject":"t-value","version":1}   {"id":7,"schema":"...","schemaType":"JSON","references":[...]}
 *   {"keytype":"DELETE_SUBJECT","subject":"t-value"}       {"version":3}, the last version that it deletes
 *
 * A schema that was deleted is kept, since the records that were written with it are still there.
 */

import { basename } from "node:path";
import { bufferOf } from "../../base/bytes.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { SchemaEntry, SchemaList } from "../../codec/payload/catalog.js";
import { formatNamed } from "../../codec/payload/format.js";
import { parseIfJson } from "../../codec/payload/json.js";
import { Problems } from "../../log/damage.js";
import type { Log } from "../../log/log.js";

type Fields = Record<string, unknown>;

interface Version {
  readonly context: string;
  readonly subject: string;
  readonly version: number;
  readonly value: Fields;
  isLive: boolean;
}

const fieldsOf = (bytes: Uint8Array | null): Fields => Object(bytes && parseIfJson(bufferOf(bytes).toString()));

/** A subject in a context is spelled `:.context:subject`. */
function splitSubject(name: unknown, otherwise = ""): { context: string; subject: string } {
  const [, context = otherwise, subject = name] = /^:\.([^:]*):(.*)$/s.exec(String(name)) ?? [];
  return { context, subject: String(subject) };
}

export async function readRegistry(log: Log): Promise<Pick<SchemaList, "entries" | "subjects" | "doubt">> {
  const registry = new Registry();
  const problems = new Problems();
  const records = new RecordCursor(log.context.limits);
  await log.batches({}, problems).each((batch) => {
    if (batch.isControl) return;
    for (records.open(batch); records.next(); ) registry.apply(fieldsOf(records.borrowKey()), records.borrowValue());
  });
  const [damage] = problems.list;
  const doubt = damage && `${basename(log.directory)} is damaged, so try another replica of it`;
  return { ...registry.list(), doubt };
}

class Registry {
  /** In the order of the log. */
  private readonly all: Version[] = [];
  private readonly bySubject = new Map<string, Map<unknown, Version>>();

  apply(key: Fields, bytes: Uint8Array | null): void {
    if (key.keytype !== "SCHEMA" && key.keytype !== "DELETE_SUBJECT") return;
    const value = fieldsOf(bytes);
    const name = splitSubject(key.subject);
    const versions = this.versionsOf(name);
    if (key.keytype === "DELETE_SUBJECT") {
      for (const one of versions.values()) one.isLive &&= !(one.version <= Number(value.version));
      return;
    }
    const earlier = versions.get(key.version);
    if (earlier) earlier.isLive = false;
    if (typeof value.schema !== "string" || !Number.isInteger(value.id)) return;
    const version = { ...name, version: Number(key.version), value, isLive: value.deleted !== true };
    versions.set(key.version, version);
    this.all.push(version);
  }

  private versionsOf({ context, subject }: { context: string; subject: string }): Map<unknown, Version> {
    const name = `${context}:${subject}`;
    if (!this.bySubject.has(name)) this.bySubject.set(name, new Map());
    return this.bySubject.get(name) as Map<unknown, Version>;
  }

  list(): Pick<SchemaList, "entries" | "subjects"> {
    const positions = new Map(this.all.map((version, position) => [version, position]));
    const referencesOf = ({ value: { references }, context }: Version) =>
      (Array.isArray(references) ? references : []).flatMap((reference) => {
        const { name, subject, version } = Object(reference);
        const versions = this.versionsOf(splitSubject(subject, context));
        const target = version === -1 ? [...versions.values()].at(-1) : versions.get(version);
        return target ? [{ name: String(name), entry: positions.get(target) as number }] : [];
      });
    const entries = this.all.map((version): SchemaEntry => {
      const { id, guid, schema, schemaType } = version.value;
      return {
        format: formatNamed(schemaType),
        text: schema as string,
        id: id as number,
        guid: typeof guid === "string" ? guid.toLowerCase() : undefined,
        context: version.context,
        references: referencesOf(version),
      };
    });
    // Of one subject in several contexts, the default context's comes last, and so counts.
    const live = this.all.filter(({ isLive }) => isLive).sort((a, b) => Number(!a.context) - Number(!b.context));
    return { entries, subjects: [...new Map(live.map(({ subject, context }) => [subject, context]))] };
  }
}
