import com.fasterxml.jackson.databind.JsonNode;
import java.io.File;
import java.io.IOException;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.storage.internals.checkpoint.LeaderEpochCheckpointFile;
import org.apache.kafka.storage.internals.checkpoint.OffsetCheckpointFile;
import org.apache.kafka.storage.internals.checkpoint.PartitionMetadataFile;
import org.apache.kafka.storage.internals.log.LogDirFailureChannel;
import org.apache.kafka.storage.internals.log.OffsetIndex;
import org.apache.kafka.storage.internals.log.ProducerStateManager;
import org.apache.kafka.storage.internals.log.TimeIndex;
import org.apache.kafka.storage.internals.log.TransactionIndex;

/** Reads one index or side file with Kafka's own class for it. Each entry is a line of text, so that 64 bits survive JSON. */
class SideFiles {
  static Object read(JsonNode request) throws IOException {
    var file = new File(request.get("file").asText());
    long baseOffset = request.get("baseOffset").asLong();
    var failures = new LogDirFailureChannel(1);
    switch (request.get("kind").asText()) {
      case "OffsetIndex":
        try (var index = new OffsetIndex(file, baseOffset, -1, false)) {
          index.sanityCheck();
          return IntStream.range(0, index.entries()).mapToObj(index::entry).map(it -> line(it.offset(), it.position())).toList();
        }
      case "TimeIndex":
        try (var index = new TimeIndex(file, baseOffset, -1, false)) {
          index.sanityCheck();
          return IntStream.range(0, index.entries()).mapToObj(index::entry).map(it -> line(it.timestamp(), it.offset())).toList();
        }
      case "TxnIndex":
        try (var index = new TransactionIndex(baseOffset, file)) {
          index.sanityCheck();
          return index.allAbortedTxns().stream()
              .map(it -> line(it.producerId(), it.firstOffset(), it.lastOffset(), it.lastStableOffset())).toList();
        }
      case "ProducerSnapshot":
        return ProducerStateManager.readSnapshot(file).stream()
            .map(it -> line(
                it.producerId(), it.producerEpoch(), it.batchMetadata().iterator().next().lastSeq(), it.lastDataOffset(),
                it.lastDataOffset() - it.firstDataOffset(), it.lastTimestamp(), it.coordinatorEpoch(), it.currentTxnFirstOffset().orElse(-1)))
            .toList();
      case "LeaderEpochs":
        return new LeaderEpochCheckpointFile(file, failures).read().stream().map(it -> line(it.epoch(), it.startOffset())).toList();
      case "OffsetCheckpoint":
        return new OffsetCheckpointFile(file, failures).read().entrySet().stream()
            .map(it -> line(it.getKey().topic(), it.getKey().partition(), it.getValue())).toList();
      default:
        return List.of(line(new PartitionMetadataFile(file, failures).read().topicId()));
    }
  }

  private static String line(Object... fields) {
    return String.join(" ", Stream.of(fields).map(String::valueOf).toList());
  }
}
