import com.fasterxml.jackson.databind.JsonNode;
import java.io.File;
import java.util.ArrayList;
import java.util.List;
import kafka.log.Log;
import kafka.log.LogConfig;
import kafka.server.BrokerTopicStats;
import kafka.server.FetchHighWatermark$;
import kafka.server.FetchTxnCommitted$;
import kafka.server.LogDirFailureChannel;
import kafka.server.checkpoints.OffsetCheckpointFile;
import kafka.utils.KafkaScheduler;
import org.apache.kafka.common.record.Records;

/** A partition, opened by Kafka 2.8 with what its log directory's checkpoints say. */
class LoadedLog implements AutoCloseable {
  private static final KafkaScheduler SCHEDULER = new KafkaScheduler(1, "scheduler-", true);

  static {
    SCHEDULER.startup();
  }

  record Fetch(Records records, List<Loader.Aborted> aborted) {}

  final Log log;

  LoadedLog(File directory, JsonNode request) {
    var config = new LogConfig(Json.settings(request.path("config")), LogConfig.apply().overriddenConfigs());
    log = Log.apply(
        directory, config,
        checkpoint(directory, "log-start-offset-checkpoint"), checkpoint(directory, "recovery-point-offset-checkpoint"),
        SCHEDULER, new BrokerTopicStats(), FixedTime.of(request), Integer.MAX_VALUE, Integer.MAX_VALUE,
        new LogDirFailureChannel(1), Loader.wasShutDownCleanly(directory), true);
    log.updateHighWatermark(log.logEndOffset());
  }

  private static long checkpoint(File directory, String name) {
    var file = new OffsetCheckpointFile(new File(directory.getParentFile(), name), new LogDirFailureChannel(1));
    var offset = file.read().get(Log.parseTopicPartitionName(directory));
    return offset.isEmpty() ? 0 : (Long) offset.get();
  }

  long lastStableOffset() {
    return log.lastStableOffset();
  }

  Fetch fetch(long offset, boolean committedOnly) {
    var isolation = committedOnly ? FetchTxnCommitted$.MODULE$ : FetchHighWatermark$.MODULE$;
    var fetched = log.read(offset, 1 << 20, isolation, true);
    var aborted = new ArrayList<Loader.Aborted>();
    if (fetched.abortedTransactions().isDefined()) {
      for (var each = fetched.abortedTransactions().get().iterator(); each.hasNext(); ) {
        var transaction = each.next();
        aborted.add(new Loader.Aborted(transaction.producerId, transaction.firstOffset));
      }
    }
    return new Fetch(fetched.records(), aborted);
  }

  public void close() {
    log.close();
  }
}
