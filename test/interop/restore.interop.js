// The shortest way through `restore`. `npm run trial:restore` takes the others.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertBack, assertRestoreIsAdvised, loseMetadata, restoreAtOnce, stoppedCluster } from "./support/outage.js";
import { LATEST } from "./support/releases.js";

test("a node that has lost its metadata log comes back from its data", async (t) => {
  const site = await stoppedCluster(t, { version: LATEST, brokerIds: [1] });
  loseMetadata(site.cluster);
  await assertRestoreIsAdvised(site.cluster);
  assert.equal((await restoreAtOnce(site)).state, "no-metadata");
  await assertBack(site);
});
