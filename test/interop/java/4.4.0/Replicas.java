import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.NewPartitionReassignment;
import org.apache.kafka.common.ElectionType;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartitionInfo;
import org.apache.kafka.common.TopicPartitionReplica;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;

/** The admin client's view of who holds and leads a partition, and its ways to change that. */
class Replicas {
  /** The partitions of `topics`, by the names of their directories; none while one is too new to be known. */
  static Object describe(JsonNode request) throws Exception {
    var names = new ArrayList<String>();
    for (JsonNode name : request.get("topics")) names.add(name.asText());
    var partitions = new TreeMap<String, Object>();
    try {
      for (var topic : Topics.await(request, admin -> admin.describeTopics(names).allTopicNames()).values()) {
        for (var partition : topic.partitions()) partitions.put(topic.name() + "-" + partition.partition(), state(partition));
      }
    } catch (ExecutionException failure) {
      if (!(failure.getCause() instanceof UnknownTopicOrPartitionException)) throw failure;
    }
    return partitions;
  }

  static void assign(JsonNode request) throws Exception {
    var replicas = Optional.of(new NewPartitionReassignment(ids(request.get("replicas"))));
    Topics.await(request, admin -> admin.alterPartitionReassignments(Map.of(Topics.partition(request), replicas)).all());
  }

  /** Whether the election worked shows in `describe`. */
  static void elect(JsonNode request) throws Exception {
    var type = ElectionType.valueOf(request.get("type").asText());
    Topics.await(request, admin -> admin.electLeaders(type, Set.of(Topics.partition(request))).partitions());
  }

  static void moveToDisk(JsonNode request) throws Exception {
    var partition = Topics.partition(request);
    var replica = new TopicPartitionReplica(partition.topic(), partition.partition(), request.get("node").asInt());
    Topics.await(request, admin -> admin.alterReplicaLogDirs(Map.of(replica, request.get("disk").asText())).all());
  }

  static List<Integer> ids(JsonNode array) {
    var ids = new ArrayList<Integer>();
    for (JsonNode id : array) ids.add(id.asInt());
    return ids;
  }

  private static Object state(TopicPartitionInfo partition) {
    Node leader = partition.leader();
    return Json.object(
        "leader", leader == null || leader.id() < 0 ? null : leader.id(),
        "replicas", partition.replicas().stream().map(Node::id).toList(),
        "isr", partition.isr().stream().map(Node::id).toList());
  }
}
