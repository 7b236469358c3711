/** The imports that a registry knows without a reference. */

import { lazyModule } from "../../base/lazy.js";

export const protobuf = lazyModule<typeof import("protobufjs")>("protobufjs");

const message = (name: string, fields: string) =>
  `message ${name} { ${fields
    .split(", ")
    .map((field, i) => `${field} = ${i + 1};`)
    .join(" ")} }`;
const enumeration = (name: string, values: string) =>
  `enum ${name} { ${values
    .split(" ")
    .map((value, i) => `${value} = ${i};`)
    .join(" ")} }`;

const GOOGLE_TYPES = [
  'import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto";',
  'import "google/protobuf/wrappers.proto";',
  message("Color", "float red, float green, float blue, google.protobuf.FloatValue alpha"),
  message("Date", "int32 year, int32 month, int32 day"),
  message(
    "DateTime",
    "int32 year, int32 month, int32 day, int32 hours, int32 minutes, int32 seconds, int32 nanos, " +
      "google.protobuf.Duration utc_offset, TimeZone time_zone",
  ),
  message("Decimal", "string value"),
  message("Expr", "string expression, string title, string description, string location"),
  message("Fraction", "int64 numerator, int64 denominator"),
  message("Interval", "google.protobuf.Timestamp start_time, google.protobuf.Timestamp end_time"),
  message("LatLng", "double latitude, double longitude"),
  message("Money", "string currency_code, int64 units, int32 nanos"),
  message("PhoneNumber", "optional string e164_number, PhoneShortCode short_code, string extension"),
  message("PhoneShortCode", "string region_code, string number"),
  message(
    "PostalAddress",
    "int32 revision, string region_code, string language_code, string postal_code, string sorting_code, " +
      "string administrative_area, string locality, string sublocality, repeated string address_lines, " +
      "repeated string recipients, string organization",
  ),
  message("Quaternion", "double x, double y, double z, double w"),
  message("TimeOfDay", "int32 hours, int32 minutes, int32 seconds, int32 nanos"),
  message("TimeZone", "string id, string version"),
  enumeration("CalendarPeriod", "CALENDAR_PERIOD_UNSPECIFIED DAY WEEK FORTNIGHT MONTH QUARTER HALF YEAR"),
  enumeration("DayOfWeek", "DAY_OF_WEEK_UNSPECIFIED MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY"),
  enumeration(
    "Month",
    "MONTH_UNSPECIFIED JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER",
  ),
];

const fileOf = (name: string, parts: readonly string[]) => ({
  name,
  text: `syntax = "proto3"; package ${name}; ${parts.join(" ")}`,
});

const GOOGLE = fileOf("google.type", GOOGLE_TYPES);
const CONFLUENT = fileOf("confluent.type", [message("Decimal", "bytes value, uint32 precision, int32 scale")]);

export const builtInFile = (name: string) =>
  name.startsWith("google/type/") ? GOOGLE : /^confluent\/types?\/decimal\.proto$/.test(name) ? CONFLUENT : undefined;

/** Those that protobufjs brings along, as its JSON. */
export function bundledTypes(name: string): import("protobufjs").INamespace | null {
  const [, file] = /^google\/protobuf\/(descriptor|api|type|source_context)\.proto$/.exec(name) ?? [];
  if (file) return lazyModule<object>(`protobufjs/google/protobuf/${file}.json`)();
  return name.startsWith("google/protobuf/") ? protobuf().common.get(name) : null;
}
