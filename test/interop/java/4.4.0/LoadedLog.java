import com.fasterxml.jackson.databind.JsonNode;
import java.io.File;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Optional;
import org.apache.kafka.common.record.internal.Records;
import org.apache.kafka.server.storage.log.FetchIsolation;
import org.apache.kafka.server.util.KafkaScheduler;
import org.apache.kafka.storage.internals.checkpoint.OffsetCheckpointFile;
import org.apache.kafka.storage.internals.log.LogConfig;
import org.apache.kafka.storage.internals.log.LogDirFailureChannel;
import org.apache.kafka.storage.internals.log.ProducerStateManagerConfig;
import org.apache.kafka.storage.internals.log.UnifiedLog;
import org.apache.kafka.storage.log.metrics.BrokerTopicStats;

/** A partition, opened by Kafka 4.4 with what its log directory's checkpoints say. */
class LoadedLog implements AutoCloseable {
  private static final BrokerTopicStats STATS = new BrokerTopicStats();

  record Fetch(Records records, List<Loader.Aborted> aborted) {}

  final UnifiedLog log;
  private final KafkaScheduler scheduler = new KafkaScheduler(1);

  LoadedLog(File directory, JsonNode request) throws IOException {
    var settings = Json.settings(request.path("config"));
    settings.putIfAbsent("file.delete.delay.ms", "0");
    scheduler.startup();
    log = UnifiedLog.create(
        directory, new LogConfig(settings),
        checkpoint(directory, "log-start-offset-checkpoint").orElse(0L),
        checkpoint(directory, "recovery-point-offset-checkpoint").orElse(0L),
        scheduler, STATS, FixedTime.of(request), Integer.MAX_VALUE,
        new ProducerStateManagerConfig(Integer.MAX_VALUE, false), Integer.MAX_VALUE,
        new LogDirFailureChannel(1), Loader.wasShutDownCleanly(directory), Optional.empty());
    log.updateHighWatermark(log.logEndOffset());
  }

  /** Opens a partition for cleaning or retention, which stay below the checkpointed high watermark. */
  static LoadedLog atCheckpointedHighWatermark(JsonNode request) throws IOException {
    var directory = new File(request.get("directory").asText());
    var loaded = new LoadedLog(directory, request);
    var highWatermark = checkpoint(directory, "replication-offset-checkpoint");
    if (highWatermark.isPresent()) loaded.log.updateHighWatermark(highWatermark.get());
    return loaded;
  }

  static Optional<Long> checkpoint(File directory, String name) throws IOException {
    return Optional.ofNullable(checkpointFile(directory, name).read().get(UnifiedLog.parseTopicPartitionName(directory)));
  }

  private static OffsetCheckpointFile checkpointFile(File directory, String name) throws IOException {
    return new OffsetCheckpointFile(new File(directory.getParentFile(), name), new LogDirFailureChannel(1));
  }

  void writeCheckpoint(String name, long offset) throws IOException {
    var file = checkpointFile(log.dir(), name);
    var offsets = new HashMap<>(file.read());
    offsets.put(log.topicPartition(), offset);
    file.write(offsets);
  }

  long lastStableOffset() {
    return log.lastStableOffset();
  }

  Fetch fetch(long offset, boolean committedOnly) throws IOException {
    var isolation = committedOnly ? FetchIsolation.TXN_COMMITTED : FetchIsolation.HIGH_WATERMARK;
    var fetched = log.read(offset, 1 << 20, isolation, true);
    var aborted = fetched.abortedTransactions.orElse(List.of()).stream()
        .map(transaction -> new Loader.Aborted(transaction.producerId(), transaction.firstOffset()));
    return new Fetch(fetched.records, aborted.toList());
  }

  public void close() throws Exception {
    // Flushes and deletions run in the background, and must be over before anyone looks at the files.
    scheduler.scheduleOnce("drain", () -> {}).get();
    log.prepareActiveSegmentForClose();
    log.close();
    scheduler.shutdown();
  }
}
