import com.fasterxml.jackson.databind.JsonNode;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.ConsumerGroupMetadata;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Producers that live from one request to the next, so that their transactions can interleave. */
class Producers {
  private static final List<KafkaProducer<byte[], byte[]>> OPENED = new ArrayList<>();

  static int open(JsonNode request) {
    // With a long linger and a large batch, each flush makes exactly one batch.
    var settings = new HashMap<String, Object>(Map.of(
        "bootstrap.servers", request.get("address").asText(), "linger.ms", 30_000, "batch.size", 1 << 19,
        "retry.backoff.ms", 20));
    settings.putAll(Json.settings(request.path("config")));
    var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
    if (settings.containsKey("transactional.id")) producer.initTransactions();
    OPENED.add(producer);
    return OPENED.size() - 1;
  }

  static List<Long> send(JsonNode request) throws Exception {
    var partition = Topics.partition(request);
    var sent = new ArrayList<Future<RecordMetadata>>();
    for (JsonNode record : request.get("records")) {
      Long timestamp = record.has("timestamp") ? record.get("timestamp").asLong() : null;
      sent.add(producer(request).send(new ProducerRecord<>(
          partition.topic(), partition.partition(), timestamp,
          Json.bytes(record.path("key")), Json.bytes(record.path("value")), Json.headers(record))));
    }
    producer(request).flush();
    var offsets = new ArrayList<Long>();
    for (var each : sent) offsets.add(each.get().offset());
    return offsets;
  }

  static void begin(JsonNode request) {
    producer(request).beginTransaction();
  }

  @SuppressWarnings("removal")
  static void sendOffset(JsonNode request) {
    producer(request).sendOffsetsToTransaction(
        Map.of(Topics.partition(request), new OffsetAndMetadata(request.get("offset").asLong())),
        new ConsumerGroupMetadata(request.get("group").asText()));
  }

  static void commit(JsonNode request) {
    producer(request).commitTransaction();
  }

  static void abort(JsonNode request) {
    producer(request).abortTransaction();
  }

  /** With no time to tidy up, a producer leaves its transaction open. */
  static void close(JsonNode request) {
    producer(request).close(Duration.ZERO);
    OPENED.set(request.get("producer").asInt(), null);
  }

  private static KafkaProducer<byte[], byte[]> producer(JsonNode request) {
    return OPENED.get(request.get("producer").asInt());
  }
}
