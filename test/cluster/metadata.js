/** Writes KRaft metadata logs record by record. */
import fs from "node:fs";
import path from "node:path";
import { encodeBatch, encodePartitionMetadata } from "#src/index.js";
import { compact, hex } from "../codec/schema-samples.js";
import { scratchDirectory, writePartition } from "../support/logs.js";

const int32 = (value) => value.toString(16).padStart(8, "0");
const ids = (values) => `0${values.length + 1}${values.map(int32).join("")}`;
/** Topic ids are sixteen times one byte. */
const uuid = (id) => Buffer.alloc(16, id).toString("hex");
export const topicId = (id) => Buffer.alloc(16, id).toString("base64url");

const config = (type, resource, name, value) =>
  hex("01 04 00", type, compact(resource), compact(name), value === null ? "00" : compact(value), "00");

export const topic = (name, id) => hex("01 02 00", compact(name), uuid(id), "00");
export const removeTopic = (id) => hex("01 09 00", uuid(id), "00");
export const topicConfig = (...fields) => config("02", ...fields);
export const brokerConfig = (...fields) => config("04", ...fields);
export const partition = (id, number, replicas) =>
  hex("01 03 00", int32(number), uuid(id), ids(replicas), ids(replicas), "01 01", int32(1), int32(0), int32(0), "00");
export const reassign = (id, number, replica) => hex("01 05 00", int32(number), uuid(id), "01 02 05", ids([replica]));
export const changeLeader = (id, number) => hex("01 05 00", int32(number), uuid(id), "01 01 04", int32(7));
/** By the state's number: 1 while a migration from ZooKeeper can be rolled back, 3 once it is final. */
export const migration = (state) => hex("01 15 00", `0${state}`, "00");
export const registration = (brokerId, isMigratingZkBroker) =>
  hex("01 00 02", int32(brokerId), isMigratingZkBroker ? "01" : "00", uuid(9), "00".repeat(8), "01 01 00 00 00 00");
export const NO_OP = hex("01 14 00 00");
export const BEGIN = hex("01 17 00 00");
export const END = hex("01 18 00 00");
export const ABORT = hex("01 19 00 00");

export const batchOf = (...values) => ({ records: values.map((value) => ({ value })) });
const control = (type) => ({ isControl: true, records: [{ key: hex("0000", type), value: hex("0000 00") }] });

export function writeSnapshot(directory, endOffset, values, { hasFooter = true } = {}) {
  const batches = [control("0003"), ...values.map((value) => batchOf(value)), ...(hasFooter ? [control("0004")] : [])];
  const file = path.join(directory, `${String(endOffset).padStart(20, "0")}-0000000001.checkpoint`);
  fs.writeFileSync(file, Buffer.concat(batches.map((batch, baseOffset) => encodeBatch({ ...batch, baseOffset }))));
  return file;
}

/** The log directory of node 1, with `orders-0` (topic id 1) and a metadata log: a segment for each list of records. */
export function cluster(t, ...segments) {
  const root = scratchDirectory(t);
  const logs = path.join(root, "logs");
  const addPartition = (name, id) => {
    const directory = writePartition(path.join(logs, name), [[]]);
    if (id)
      fs.writeFileSync(path.join(directory, "partition.metadata"), encodePartitionMetadata({ topicId: topicId(id) }));
    return directory;
  };
  const orders = addPartition("orders-0", 1);
  fs.writeFileSync(path.join(logs, "meta.properties"), "version=1\nnode.id=1\ncluster.id=c\n");
  const metadata = path.join(logs, "__cluster_metadata-0");
  if (segments.length > 0)
    writePartition(
      metadata,
      segments.map((values) => values.map((value) => batchOf(value))),
    );
  const properties = (text) => {
    fs.writeFileSync(path.join(root, "server.properties"), text);
    return path.join(root, "server.properties");
  };
  return { root, logs, orders, metadata, addPartition, properties };
}
