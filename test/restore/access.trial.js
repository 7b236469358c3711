// ACLs, SCRAM credentials, quotas and features exist only in the metadata.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { freePorts } from "../interop/support/broker.js";
import { admitUser, consume, describeAccess, topicSettings } from "../interop/support/clients.js";
import { trialDirectory } from "../interop/support/cluster.js";
import { splitLog } from "../interop/support/damage.js";
import { kseg } from "../interop/support/kseg.js";
import {
  assertBack,
  loseMetadata,
  METADATA,
  openCluster,
  restoreArguments,
  restoreByPlan,
  writeHistory,
} from "../interop/support/outage.js";
import { filesOf, flipBit } from "../support/logs.js";
import { RELEASES } from "./support/accidents.js";

const SCRAM = "org.apache.kafka.common.security.scram.ScramLoginModule required";
const AS_ALICE = {
  "security.protocol": "SASL_PLAINTEXT",
  "sasl.mechanism": "SCRAM-SHA-256",
  "sasl.jaas.config": `${SCRAM} username="alice" password="wonderland";`,
};

/** Adds a listener on which clients log in, and gives it as a client's `broker`. The trial's own clients may do anything. */
async function secure({ settings }) {
  const address = `127.0.0.1:${(await freePorts(1))[0]}`;
  Object.assign(settings, {
    listeners: `${settings.listeners},SASL_PLAINTEXT://${address}`,
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT",
    "sasl.enabled.mechanisms": "SCRAM-SHA-256",
    "listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config": `${SCRAM};`,
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "super.users": "User:ANONYMOUS",
  });
  settings["advertised.listeners"] += `,SASL_PLAINTEXT://${address}`;
  return { address };
}

/** From the batch that creates `late` on, the metadata log cannot be read. */
function damageMetadata(cluster) {
  const [file] = filesOf(cluster.directoryOf(1, METADATA));
  flipBit(file, splitLog(fs.readFileSync(file)).find(({ bytes }) => bytes.includes("\x05late")).position + 70);
}

for (const version of RELEASES) {
  test(`${version}: who may do what comes back from a damaged metadata log`, async (t) => {
    const root = trialDirectory();
    const cluster = await openCluster(t, version, root, { brokerIds: [1] });
    const login = await secure(cluster.node(1));
    let access;
    const history = await writeHistory(cluster, root, {
      first: () => admitUser(cluster, "alice", "wonderland", "orders"),
      last: async () => (access = await describeAccess(cluster)),
    });
    assert.deepEqual([access.acls.length, access.credentials.length, access.quotas.length], [1, 1, 1]);
    // A restore leaves it off, and its plan gives the command that switches it on.
    delete access.features["eligible.leader.replicas.version"];
    const site = { root, cluster, history };
    damageMetadata(cluster);

    const { remains, recovered } = await restoreByPlan(site);
    assert.deepEqual(
      [remains.isIntact, recovered.acls, recovered.scramCredentials, recovered.quotas],
      [false, 1, 1, 1],
    );
    await assertBack(site, async () => {
      assert.deepEqual(await describeAccess(cluster), access);
      assert.equal((await topicSettings(cluster, "orders"))["max.message.bytes"], "500000");
      const read = await consume(login, "orders-0", undefined, AS_ALICE);
      assert.equal(read.length, history.partitions["orders-0"].records.length);
      await assert.rejects(consume(login, "payments-0", undefined, AS_ALICE), /TopicAuthorizationException/);
    });

    loseMetadata(cluster);
    const { warnings } = JSON.parse(kseg([...(await restoreArguments(site)), "--json"]).stdout);
    assert.match(warnings.join("\n"), /ACL/);
  });
}
