/** `__consumer_offsets`: committed offsets, and the state of classic, consumer, share and streams groups. */
import {
  array,
  bytes,
  int8,
  int16,
  int32,
  int64,
  nullable,
  onlyIn,
  since,
  string,
  struct,
  structs,
  tagged,
  uint16,
  uuid,
  ZERO_UUID,
} from "../fields.js";
import { keyedDecoder, keyedRecord, NEVER } from "../records.js";

const strings = array(string);
const partitions = array(int32);

const offsetKey = { group: string, topic: string, partition: int32 };
const groupKey = { groupId: string };
const memberKey = { groupId: string, memberId: string };

const client = { rackId: nullable(string), clientId: string, clientHost: string };
const classicMember = struct({
  sessionTimeoutMs: int32,
  supportedProtocols: structs({ name: string, metadata: bytes }),
});
const memberState = { memberEpoch: int32, previousMemberEpoch: int32, state: int8 };
const assignmentMetadata = { assignmentEpoch: int32, assignmentTimestamp: tagged(0, int64, 0n) };
const assignmentEpochs = tagged(0, nullable(array(int32)), []);

const topicPartitions = structs({ topicId: uuid, partitions });
const topicPartitionsWithEpochs = structs({ topicId: uuid, partitions, assignmentEpochs });
const namedTopicPartitions = structs({ topicId: uuid, topicName: string, partitions });

const tasks = structs({ subtopologyId: string, partitions });
const tasksWithEpochs = structs({ subtopologyId: string, partitions, assignmentEpochs });
const keyValues = structs({ key: string, value: string });
const streamsTopics = structs({ name: string, partitions: int32, replicationFactor: int16, topicConfigs: keyValues });

const classicGroups = {
  LegacyOffsetCommit: keyedRecord(
    0,
    offsetKey,
    { offset: int64, metadata: string, commitTimestamp: int64 },
    { firstFlexibleVersion: NEVER },
  ),
  OffsetCommit: keyedRecord(
    1,
    offsetKey,
    {
      offset: int64,
      leaderEpoch: since(3, int32),
      metadata: string,
      commitTimestamp: int64,
      expireTimestamp: onlyIn(1, int64),
      topicId: since(4, tagged(0, uuid, ZERO_UUID)),
    },
    { latestVersion: 4, firstFlexibleVersion: 4 },
  ),
  GroupMetadata: keyedRecord(
    2,
    { group: string },
    {
      protocolType: string,
      generation: int32,
      protocol: nullable(string),
      leader: nullable(string),
      currentStateTimestamp: since(2, int64),
      members: structs({
        memberId: string,
        groupInstanceId: since(3, nullable(string)),
        clientId: string,
        clientHost: string,
        rebalanceTimeout: since(1, int32),
        sessionTimeout: int32,
        subscription: bytes,
        assignment: bytes,
      }),
    },
    { latestVersion: 4, firstFlexibleVersion: 4 },
  ),
};

const consumerGroups = {
  ConsumerGroupMetadata: keyedRecord(3, groupKey, { epoch: int32, metadataHash: tagged(0, int64, 0n) }),
  ConsumerGroupPartitionMetadata: keyedRecord(4, groupKey, {
    topics: structs({
      topicId: uuid,
      topicName: string,
      numPartitions: int32,
      partitionMetadata: structs({ partition: int32, racks: strings }),
    }),
  }),
  ConsumerGroupMemberMetadata: keyedRecord(5, memberKey, {
    instanceId: nullable(string),
    ...client,
    subscribedTopicNames: strings,
    subscribedTopicRegex: nullable(string),
    rebalanceTimeoutMs: int32,
    serverAssignor: nullable(string),
    classicMemberMetadata: tagged(0, nullable(classicMember), { sessionTimeoutMs: 0, supportedProtocols: [] }),
  }),
  ConsumerGroupTargetAssignmentMetadata: keyedRecord(6, groupKey, assignmentMetadata),
  ConsumerGroupTargetAssignmentMember: keyedRecord(7, memberKey, { topicPartitions }),
  ConsumerGroupCurrentMemberAssignment: keyedRecord(8, memberKey, {
    ...memberState,
    assignedPartitions: topicPartitionsWithEpochs,
    partitionsPendingRevocation: topicPartitionsWithEpochs,
  }),
  ConsumerGroupRegularExpression: keyedRecord(
    16,
    { groupId: string, regularExpression: string },
    { topics: strings, version: int64, timestamp: int64 },
  ),
};

const shareGroups = {
  ShareGroupMemberMetadata: keyedRecord(10, memberKey, { ...client, subscribedTopicNames: strings }),
  ShareGroupMetadata: keyedRecord(11, groupKey, { epoch: int32, metadataHash: int64 }),
  ShareGroupTargetAssignmentMetadata: keyedRecord(12, groupKey, assignmentMetadata),
  ShareGroupTargetAssignmentMember: keyedRecord(13, memberKey, { topicPartitions }),
  ShareGroupCurrentMemberAssignment: keyedRecord(14, memberKey, {
    ...memberState,
    assignedPartitions: topicPartitions,
  }),
  ShareGroupStatePartitionMetadata: keyedRecord(15, groupKey, {
    initializingTopics: namedTopicPartitions,
    initializedTopics: namedTopicPartitions,
    deletingTopics: structs({ topicId: uuid, topicName: string }),
  }),
};

const streamsGroups = {
  StreamsGroupMetadata: keyedRecord(17, groupKey, {
    epoch: int32,
    metadataHash: int64,
    validatedTopologyEpoch: tagged(0, int32, -1),
    lastAssignmentConfigs: tagged(1, nullable(keyValues), []),
    storedDescriptionTopologyEpoch: tagged(2, int32, -1),
    failedDescriptionTopologyEpoch: tagged(3, int32, -1),
  }),
  StreamsGroupMemberMetadata: keyedRecord(19, memberKey, {
    instanceId: nullable(string),
    ...client,
    rebalanceTimeoutMs: int32,
    topologyEpoch: int32,
    processId: string,
    userEndpoint: nullable(struct({ host: string, port: uint16 })),
    clientTags: keyValues,
  }),
  StreamsGroupTargetAssignmentMetadata: keyedRecord(20, groupKey, assignmentMetadata),
  StreamsGroupTargetAssignmentMember: keyedRecord(21, memberKey, {
    activeTasks: tasks,
    standbyTasks: tasks,
    warmupTasks: tasks,
  }),
  StreamsGroupCurrentMemberAssignment: keyedRecord(22, memberKey, {
    ...memberState,
    activeTasks: tasksWithEpochs,
    standbyTasks: tasksWithEpochs,
    warmupTasks: tasksWithEpochs,
    activeTasksPendingRevocation: tasksWithEpochs,
    standbyTasksPendingRevocation: tasksWithEpochs,
    warmupTasksPendingRevocation: tasksWithEpochs,
  }),
  StreamsGroupTopology: keyedRecord(23, groupKey, {
    epoch: int32,
    subtopologies: structs({
      subtopologyId: string,
      sourceTopics: strings,
      sourceTopicRegex: strings,
      stateChangelogTopics: streamsTopics,
      repartitionSinkTopics: strings,
      repartitionSourceTopics: streamsTopics,
      copartitionGroups: structs({
        sourceTopics: array(int16),
        sourceTopicRegex: array(int16),
        repartitionSourceTopics: array(int16),
      }),
    }),
  }),
};

export const CONSUMER_OFFSETS_TYPES = { ...classicGroups, ...consumerGroups, ...shareGroups, ...streamsGroups };

export const decodeConsumerOffsetsRecord = keyedDecoder(CONSUMER_OFFSETS_TYPES);
export type ConsumerOffsetsRecord = ReturnType<typeof decodeConsumerOffsetsRecord>;
