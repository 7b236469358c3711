// The Avro values of the decoding benchmark.
import fs from "node:fs";
import path from "node:path";
import avsc from "avsc";

const field = (name, type) => ({ name, type });
const record = (name, ...fields) => ({ type: "record", name, fields });

const STATES = ["CREATED", "PAID", "PACKED", "SHIPPED"];
const CITIES = ["Amsterdam", "Bogota", "Cairo", "Denver", "Edinburgh", "Fukuoka"];
const SCHEMA = record(
  "Order",
  field("orderId", "string"),
  field("customer", record("Customer", field("id", "long"), field("email", "string"), field("city", "string"))),
  field("status", { type: "enum", name: "Status", symbols: STATES }),
  field("total", { type: "bytes", logicalType: "decimal", precision: 12, scale: 2 }),
  field("items", { type: "array", items: record("Item", field("sku", "string"), field("count", "int")) }),
  field("coupon", ["null", "string"]),
  field("isGift", "boolean"),
  field("updatedAt", { type: "long", logicalType: "timestamp-millis" }),
);
const TYPE = avsc.Type.forSchema(SCHEMA);
const SCHEMA_ID = Buffer.from([0, 0, 0, 0, 1]);

export function avroValue(random, timestamp) {
  const hex = () => (random.below(2 ** 32) + 2 ** 32).toString(16).slice(1);
  const id = 100_000 + random.below(900_000);
  const order = {
    orderId: `${hex()}-${hex()}-${hex()}`,
    customer: { id, email: `user${id}@example.com`, city: random.pick(CITIES) },
    status: random.pick(STATES),
    total: Buffer.from([1 + random.below(100), random.below(256)]),
    items: Array.from({ length: 1 + random.below(3) }, () => ({
      sku: `SKU-${random.below(50_000)}`,
      count: 1 + random.below(5),
    })),
    coupon: random.below(4) === 0 ? "SPRING" : null,
    isGift: random.below(10) === 0,
    // Java leaves out the fraction of a whole second.
    updatedAt: timestamp % 1000 === 0 ? timestamp + 1 : timestamp,
  };
  return Buffer.concat([SCHEMA_ID, TYPE.toBuffer(order)]);
}

/** Writes the folder that both sides take the schema from. */
export function schemaFolder(parent) {
  const folder = path.join(parent, "schemas");
  fs.mkdirSync(folder, { recursive: true });
  fs.writeFileSync(path.join(folder, "1.avsc"), JSON.stringify(SCHEMA));
  return folder;
}
