/** `__cluster_metadata`: the data records of the KRaft log and of its snapshots. */
import {
  array,
  bool,
  bytes,
  float64,
  int8,
  int16,
  int32,
  int64,
  nullable,
  since,
  string,
  structs,
  tagged,
  taggedOrNull,
  uint16,
  uuid,
} from "../fields.js";
import { framedDecoder, record } from "../records.js";

const brokerIds = array(int32);
const directoryIds = array(uuid);
const broker = { brokerId: int32, brokerEpoch: int64 };
const endPoints = structs({ name: string, host: string, port: uint16, securityProtocol: int16 });
const features = structs({ name: string, minSupportedVersion: int16, maxSupportedVersion: int16 });

const nodes = {
  RegisterBrokerRecord: record(
    0,
    {
      brokerId: int32,
      isMigratingZkBroker: since(2, bool),
      incarnationId: uuid,
      brokerEpoch: int64,
      endPoints,
      features,
      rack: nullable(string),
      fenced: bool,
      inControlledShutdown: since(1, bool),
      logDirs: since(3, tagged(0, directoryIds, [])),
      cordonedLogDirs: since(4, taggedOrNull(1, directoryIds)),
    },
    { latestVersion: 4 },
  ),
  UnregisterBrokerRecord: record(1, broker),
  FenceBrokerRecord: record(7, { id: int32, epoch: int64 }),
  UnfenceBrokerRecord: record(8, { id: int32, epoch: int64 }),
  BrokerRegistrationChangeRecord: record(
    17,
    {
      ...broker,
      fenced: tagged(0, int8, 0),
      inControlledShutdown: since(1, tagged(1, int8, 0)),
      logDirs: since(2, tagged(2, directoryIds, [])),
      cordonedLogDirs: since(3, taggedOrNull(3, directoryIds)),
    },
    { latestVersion: 3 },
  ),
  RegisterControllerRecord: record(27, {
    controllerId: int32,
    incarnationId: uuid,
    zkMigrationReady: bool,
    endPoints,
    features,
  }),
  UnregisterControllerRecord: record(29, { controllerId: int32 }),
};

const topics = {
  TopicRecord: record(2, { name: string, topicId: uuid }),
  PartitionRecord: record(
    3,
    {
      partitionId: int32,
      topicId: uuid,
      replicas: brokerIds,
      isr: brokerIds,
      removingReplicas: brokerIds,
      addingReplicas: brokerIds,
      leader: int32,
      leaderRecoveryState: tagged(0, int8, 0),
      leaderEpoch: int32,
      partitionEpoch: int32,
      directories: since(1, directoryIds),
      eligibleLeaderReplicas: since(2, taggedOrNull(1, brokerIds)),
      lastKnownElr: since(2, taggedOrNull(2, brokerIds)),
    },
    { latestVersion: 2 },
  ),
  PartitionChangeRecord: record(
    5,
    {
      partitionId: int32,
      topicId: uuid,
      isr: taggedOrNull(0, brokerIds),
      leader: tagged(1, int32, -2),
      replicas: taggedOrNull(2, brokerIds),
      removingReplicas: taggedOrNull(3, brokerIds),
      addingReplicas: taggedOrNull(4, brokerIds),
      leaderRecoveryState: tagged(5, int8, -1),
      directories: since(1, taggedOrNull(8, directoryIds)),
      eligibleLeaderReplicas: since(2, taggedOrNull(6, brokerIds)),
      lastKnownElr: since(2, taggedOrNull(7, brokerIds)),
    },
    { latestVersion: 2 },
  ),
  RemoveTopicRecord: record(9, { topicId: uuid }),
  ClearElrRecord: record(28, { topicName: string }),
};

const settings = {
  ConfigRecord: record(4, { resourceType: int8, resourceName: string, name: string, value: nullable(string) }),
  FeatureLevelRecord: record(12, { name: string, featureLevel: int16 }),
  ClientQuotaRecord: record(14, {
    entity: structs({ entityType: string, entityName: nullable(string) }),
    key: string,
    value: float64,
    remove: bool,
  }),
};

const security = {
  DelegationTokenRecord: record(10, {
    owner: string,
    requester: string,
    renewers: array(string),
    issueTimestamp: int64,
    maxTimestamp: int64,
    expirationTimestamp: int64,
    tokenId: string,
  }),
  RemoveDelegationTokenRecord: record(26, { tokenId: string }),
  UserScramCredentialRecord: record(11, {
    name: string,
    mechanism: int8,
    salt: bytes,
    storedKey: bytes,
    serverKey: bytes,
    iterations: int32,
  }),
  RemoveUserScramCredentialRecord: record(22, { name: string, mechanism: int8 }),
  AccessControlEntryRecord: record(18, {
    id: uuid,
    resourceType: int8,
    resourceName: string,
    patternType: int8,
    principal: string,
    host: string,
    operation: int8,
    permissionType: int8,
  }),
  RemoveAccessControlEntryRecord: record(19, { id: uuid }),
};

const bookkeeping = {
  ProducerIdsRecord: record(15, { ...broker, nextProducerId: int64 }),
  NoOpRecord: record(20, {}),
  ZkMigrationStateRecord: record(21, { zkMigrationState: int8 }),
  BeginTransactionRecord: record(23, { name: taggedOrNull(0, string) }),
  EndTransactionRecord: record(24, {}),
  AbortTransactionRecord: record(25, { reason: taggedOrNull(0, string) }),
};

export const CLUSTER_METADATA_TYPES = { ...nodes, ...topics, ...settings, ...security, ...bookkeeping };

export const decodeClusterMetadataRecord = framedDecoder(CLUSTER_METADATA_TYPES);
export type ClusterMetadataRecord = ReturnType<typeof decodeClusterMetadataRecord>;
