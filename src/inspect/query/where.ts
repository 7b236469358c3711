/** Holds the conditions of `where` against records, whether those are encoded, plain JSON or plain text. */

import { isUtf8 } from "node:buffer";
import { bufferOf } from "../../base/bytes.js";
import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import { reasonOf } from "../../codec/payload/catalog.js";
import { idHeaderOf, type Side, schemaIdOf } from "../../codec/payload/framing.js";
import { decodeJson } from "../../codec/payload/json.js";
import { describeProblem, type PayloadReader, type Undecodable } from "../../codec/payload/reader.js";
import type { DecodedValue } from "../../codec/payload/values.js";
import { Condition } from "./condition.js";

type Fields = { readonly value: DecodedValue } | Undecodable;

const NULL: Fields = { value: null };
const NEEDS_SCHEMAS: Fields = { problem: "it looks encoded, and no schemas were given for it" };
const BINARY: Fields = { problem: "it is binary, with no schema id" };
// biome-ignore lint/suspicious/noControlCharactersInRegex: these tell binary data from text
const CONTROL = /[\x00-\x08\x0e-\x1a]/;

export class Where {
  readonly conditions: readonly Condition[];
  private readonly groups: { side: Side; wantsFields: boolean; conditions: Condition[] }[];

  constructor(
    texts: readonly string[],
    private readonly payloads: PayloadReader,
    private readonly suspectsOtherFields = false,
  ) {
    this.conditions = texts.map((text) => new Condition(text));
    const groups = (["key", "value"] as const).flatMap((side) =>
      [false, true].map((wantsFields) => {
        const conditions = this.conditions.filter((it) => it.side === side && it.steps.length > 0 === wantsFields);
        return { side, wantsFields, conditions };
      }),
    );
    this.groups = groups.filter(({ conditions }) => conditions.length > 0);
  }

  /** If the answer is unknown, returns the reason. One condition that fails settles it, whatever else is unreadable. */
  admits(record: RecordCursor): boolean | string {
    let unreadable: string | undefined;
    let isMet = this.groups.length > 0;
    for (const { side, wantsFields, conditions } of this.groups) {
      const fields = this.fieldsOf(record, side, wantsFields);
      if ("problem" in fields) {
        unreadable ??= describeProblem(side, fields);
        continue;
      }
      // All are tried, so that each learns whether its field exists.
      for (const condition of conditions) {
        const answer = condition.holdsFor(fields.value, this.suspectsOtherFields);
        if (typeof answer === "string") unreadable ??= answer;
        else isMet &&= answer;
      }
    }
    return isMet && (unreadable ?? true);
  }

  /** Plain JSON that was sent to an encoded topic by mistake is still searched. */
  private fieldsOf(record: RecordCursor, side: Side, wantsFields: boolean): Fields {
    const payload = this.payloads[side](record);
    return !payload || ("problem" in payload && payload.lacksId) ? this.plain(record, side, wantsFields) : payload;
  }

  private plain(record: RecordCursor, side: Side, wantsFields: boolean): Fields {
    const borrowed = side === "key" ? record.borrowKey() : record.borrowValue();
    if (borrowed === null) return NULL;
    const bytes = bufferOf(borrowed);
    if (this.payloads.isInternal && bytes[0] !== OPENING_BRACE) return { value: bytes };
    const isEncoded = !this.payloads.hasIds && (schemaIdOf(bytes, 0, bytes.length) > 0 || idHeaderOf(record, side));
    return isEncoded ? NEEDS_SCHEMAS : plainFields(bytes, wantsFields);
  }
}

const OPENING_BRACE = 0x7b;
const OPENING_BYTES = 256;

function plainFields(bytes: Buffer, wantsFields: boolean): Fields {
  const opening = bytes[0] === OPENING_BRACE ? "{" : bytes.toString("utf8", 0, OPENING_BYTES).trimStart();
  if (wantsFields && /^[[{]/.test(opening)) {
    try {
      return { value: decodeJson(bytes) };
    } catch (error) {
      // A line such as "[INFO] started" is plain text.
      if (/^(\{|\[\s*[[{])/.test(opening)) return { problem: reasonOf(error) };
    }
  }
  const text = isUtf8(bytes) ? bytes.toString() : undefined;
  if (text !== undefined && !CONTROL.test(text)) return { value: text };
  return wantsFields ? BINARY : { value: bytes };
}
