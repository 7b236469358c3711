import com.fasterxml.jackson.databind.JsonNode;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;

/** The admin client. */
class Topics {
  static void create(JsonNode request) throws Exception {
    var topics = new ArrayList<NewTopic>();
    for (JsonNode topic : request.get("topics")) {
      String name = topic.get("name").asText();
      var assignment = new HashMap<Integer, List<Integer>>();
      if (topic.has("replicas")) assignment.put(0, Replicas.ids(topic.get("replicas")));
      for (JsonNode replicas : topic.path("assignment")) assignment.put(assignment.size(), Replicas.ids(replicas));
      var placed = !assignment.isEmpty()
          ? new NewTopic(name, assignment)
          : new NewTopic(name, topic.path("partitions").asInt(1), (short) 1);
      topics.add(placed.configs(Json.settings(topic.path("config"))));
    }
    await(request, admin -> admin.createTopics(topics).all());
  }

  static void delete(JsonNode request) throws Exception {
    await(request, admin -> admin.deleteTopics(List.of(request.get("topic").asText())).all());
  }

  static void configure(JsonNode request) throws Exception {
    var resource = request.has("topic")
        ? new ConfigResource(ConfigResource.Type.TOPIC, request.get("topic").asText())
        : new ConfigResource(ConfigResource.Type.BROKER, request.get("broker").asText());
    var changes = new ArrayList<AlterConfigOp>();
    Json.settings(request.get("config")).forEach((name, value) -> {
      var type = request.get("config").get(name).isNull() ? AlterConfigOp.OpType.DELETE : AlterConfigOp.OpType.SET;
      changes.add(new AlterConfigOp(new ConfigEntry(name, value), type));
    });
    await(request, admin -> admin.incrementalAlterConfigs(Map.of(resource, changes)).all());
  }

  /** The settings that are set on the topic itself. */
  static Object settings(JsonNode request) throws Exception {
    var topic = new ConfigResource(ConfigResource.Type.TOPIC, request.get("topic").asText());
    var settings = new HashMap<String, String>();
    for (var entry : await(request, admin -> admin.describeConfigs(List.of(topic)).all()).get(topic).entries()) {
      if (entry.source() == ConfigEntry.ConfigSource.DYNAMIC_TOPIC_CONFIG) settings.put(entry.name(), entry.value());
    }
    return settings;
  }

  static void deleteRecords(JsonNode request) throws Exception {
    var before = RecordsToDelete.beforeOffset(request.get("beforeOffset").asLong());
    await(request, admin -> admin.deleteRecords(Map.of(partition(request), before)).all());
  }

  static TopicPartition partition(JsonNode request) {
    return new TopicPartition(request.get("topic").asText(), request.get("partition").asInt());
  }

  static <T> T await(JsonNode request, Function<Admin, KafkaFuture<T>> action) throws Exception {
    String bootstrap = request.has("isController") ? "bootstrap.controllers" : "bootstrap.servers";
    var admin = Admin.create(Map.of(bootstrap, request.get("address").asText(), "enable.metrics.push", false));
    try {
      return action.apply(admin).get();
    } finally {
      admin.close(Duration.ZERO);
    }
  }
}
