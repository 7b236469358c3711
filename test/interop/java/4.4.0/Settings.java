import com.fasterxml.jackson.databind.JsonNode;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import kafka.server.KafkaConfig;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.server.config.ConfigSynonym;
import org.apache.kafka.server.config.ServerTopicConfigSynonyms;
import org.apache.kafka.storage.internals.log.LogConfig;

/** Kafka's own idea of its settings. Every value is text, so that 64 bits survive JSON. */
class Settings {
  static Object topicSynonyms(JsonNode request) {
    var synonyms = new TreeMap<String, Object>();
    for (String name : LogConfig.nonInternalConfigNames()) {
      var known = ServerTopicConfigSynonyms.ALL_TOPIC_CONFIG_SYNONYMS.getOrDefault(name, List.of());
      synonyms.put(name, known.stream().map(ConfigSynonym::name).toList());
    }
    return synonyms;
  }

  /** What a broker with this server.properties uses, for itself and for a topic with no settings of its own. */
  static Object effective(JsonNode request) throws IOException {
    var broker = KafkaConfig.fromProps(load(request), false);
    return Json.object("broker", texts(broker.values()), "topic", texts(new LogConfig(broker.extractLogConfigMap()).values()));
  }

  static Object accepts(JsonNode request) {
    try {
      LogConfig.configDefCopy().parse(Json.settings(request.get("config")));
      return true;
    } catch (RuntimeException rejected) {
      return false;
    }
  }

  static Object describe(JsonNode request) throws Exception {
    var topic = new ConfigResource(ConfigResource.Type.TOPIC, request.get("topic").asText());
    try (var admin = Admin.create(Map.of("bootstrap.servers", request.get("address").asText()))) {
      var settings = new TreeMap<String, Object>();
      for (var entry : admin.describeConfigs(List.of(topic)).all().get().get(topic).entries()) {
        settings.put(entry.name(), Json.object("value", entry.value(), "source", entry.source().name()));
      }
      return settings;
    }
  }

  /** Null for text that Java rejects. */
  static Object properties(JsonNode request) throws IOException {
    try {
      return load(request);
    } catch (IllegalArgumentException rejected) {
      return null;
    }
  }

  private static Properties load(JsonNode request) throws IOException {
    var properties = new Properties();
    properties.load(new ByteArrayInputStream(Json.bytes(request.get("text"))));
    return properties;
  }

  private static Map<String, String> texts(Map<String, ?> values) {
    var texts = new TreeMap<String, String>();
    values.forEach((name, value) -> texts.put(
        name, ConfigDef.convertToString(value, value instanceof List ? ConfigDef.Type.LIST : ConfigDef.Type.STRING)));
    return texts;
  }
}
