// Reads the message definitions in Kafka's jars: their layout in each version, and random messages that fit it.
import fc from "fast-check";

/** Whether a range such as `2+`, `0-3`, `1` or `none` holds a version. */
export function holds(range = "none", version) {
  if (range === "none") return false;
  const [first, last = first] = range.replace("+", "-Infinity").split("-").map(Number);
  return first <= version && version <= last;
}

export const versionsOf = ({ validVersions }) =>
  [...Array(100).keys()].filter((version) => holds(validVersions, version));

const IMPLIED_DEFAULTS = { bool: "false", uuid: "AAAAAAAAAAAAAAAAAAAAAA", string: "", bytes: "", array: "" };

/** As text, or for a struct as a list of texts. To Kafka a bare `null` means that no default is stated. */
function defaultOf(stated, { type, fields }) {
  if (stated === undefined || stated === null)
    return fields?.map((field) => defaultOf(null, field)) ?? IMPLIED_DEFAULTS[type] ?? "0";
  return String(stated);
}

/** `{ type, items, fields }`, where each field also has `name`, `nullable` and, if tagged, `tag` and `default`. */
export function layoutOf(definition, version) {
  function typeOf(type, ownFields) {
    if (type.startsWith("[]")) return { type: "array", items: typeOf(type.slice(2), ownFields) };
    const fields = ownFields ?? definition.commonStructs?.find(({ name }) => name === type)?.fields;
    if (fields === undefined) return { type };
    const present = fields.filter((field) => holds(field.versions ?? field.taggedVersions, version));
    return { type: "struct", fields: present.map(fieldOf) };
  }

  function fieldOf(field) {
    const name = field.name[0].toLowerCase() + field.name.slice(1);
    const layout = { name, ...typeOf(field.type, field.fields), nullable: holds(field.nullableVersions, version) };
    if (!holds(field.taggedVersions, version)) return layout;
    return { ...layout, tag: Number(field.tag), default: defaultOf(field.default, layout) };
  }

  return typeOf(definition.name, definition.fields);
}

const integer = (bits) =>
  fc.oneof(fc.integer({ min: -2, max: 8 }), fc.bigInt(-(2n ** (bits - 1n)), 2n ** (bits - 1n) - 1n));
const base64 = (encoding, size) => fc.uint8Array(size).map((bytes) => `"${Buffer.from(bytes).toString(encoding)}"`);
const awkwardText = fc.string({
  unit: fc.constantFrom(...'\0\b\t\n\f\r\x1b\x1f\x7f"\\/é\u2028\ufeff\ufffd😀a', "u001b"),
});
// Before Java 19 a few doubles print with a needless digit. Quotas are not among them.
const quota = fc
  .tuple(fc.integer(), fc.integer({ min: -14, max: 6 }))
  .map(([digits, exponent]) => `${digits}e${exponent}`);

const PRIMITIVES = {
  bool: fc.boolean(),
  int8: integer(8n),
  int16: integer(16n),
  uint16: fc.nat(65535),
  int32: integer(32n),
  int64: integer(64n),
  float64: quota,
  uuid: base64("base64url", { minLength: 16, maxLength: 16 }),
  bytes: base64("base64", {}),
  string: fc
    .oneof(awkwardText, fc.string({ unit: "binary" }), fc.string({ maxLength: 300, size: "max" }))
    .map((text) => JSON.stringify(text)),
};

/** Random messages as JSON text, which keeps every digit. `overrides` has arbitraries for fields, by name. */
export function jsonFor(layout, overrides = {}) {
  if (layout.name in overrides) return overrides[layout.name].map(String);
  const present = nonNullJsonFor(layout, overrides);
  return layout.nullable ? fc.option(present, { nil: "null", freq: 3 }) : present;
}

function nonNullJsonFor({ type, items, fields }, overrides) {
  if (type === "array") return fc.array(jsonFor(items, overrides), { maxLength: 3 }).map((values) => `[${values}]`);
  if (type !== "struct") return PRIMITIVES[type].map(String);
  const members = fields.map((field) => {
    const member = jsonFor(field, overrides).map((json) => `"${field.name}":${json}`);
    return field.tag === undefined ? member : fc.option(member, { freq: 3 });
  });
  return fc.tuple(...members).map((all) => `{${all.filter((member) => member !== null)}}`);
}
