import com.fasterxml.jackson.databind.JsonNode;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeoutException;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** The Java consumer. */
class Consumers {
  private static final Duration POLL = Duration.ofMillis(10);
  private static final Duration SHORT_PATIENCE = Duration.ofSeconds(15);
  private static final long PATIENCE_MS = 60_000;

  /** Reads a partition to its end, and fails if the consumer cannot get there. */
  static Object consume(JsonNode request) throws TimeoutException {
    var partition = Topics.partition(request);
    try (var consumer = open(request)) {
      consumer.assign(List.of(partition));
      long end = consumer.endOffsets(List.of(partition)).get(partition);
      var records = new ArrayList<Object>();
      long deadline = System.currentTimeMillis() + PATIENCE_MS;
      while (consumer.position(partition) < end) {
        if (System.currentTimeMillis() > deadline) {
          throw new TimeoutException(partition + " is stuck at " + consumer.position(partition) + " of " + end);
        }
        for (var record : consumer.poll(POLL)) {
          records.add(Json.record(
              partition, record.offset(), record.timestamp(), record.timestampType(),
              Json.wrap(record.key()), Json.wrap(record.value()), record.headers().toArray()));
        }
      }
      return records;
    }
  }

  static Object firstFrom(JsonNode request) throws TimeoutException {
    var partition = Topics.partition(request);
    try (var consumer = open(request)) {
      consumer.assign(List.of(partition));
      consumer.seek(partition, request.get("offset").asLong());
      for (var record : consumer.poll(SHORT_PATIENCE)) return record.offset();
      throw new TimeoutException(partition + " is stuck at " + consumer.position(partition));
    }
  }

  /** Joins a group, commits each offset in turn, and leaves. */
  static void commit(JsonNode request) throws TimeoutException {
    var partition = Topics.partition(request);
    try (var consumer = open(request)) {
      consumer.subscribe(List.of(partition.topic()));
      long deadline = System.currentTimeMillis() + PATIENCE_MS;
      while (consumer.assignment().isEmpty()) {
        if (System.currentTimeMillis() > deadline) throw new TimeoutException("the group assigned nothing");
        consumer.poll(POLL);
      }
      for (JsonNode offset : request.get("offsets")) {
        consumer.commitSync(Map.of(partition, new OffsetAndMetadata(offset.asLong())));
      }
    }
  }

  private static KafkaConsumer<byte[], byte[]> open(JsonNode request) {
    var settings = new HashMap<String, Object>(Map.of(
        "bootstrap.servers", request.get("address").asText(), "auto.offset.reset", "earliest",
        "enable.auto.commit", false, "fetch.max.wait.ms", 10, "retry.backoff.ms", 20, "enable.metrics.push", false));
    settings.putAll(Json.settings(request.path("config")));
    return new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
  }
}
