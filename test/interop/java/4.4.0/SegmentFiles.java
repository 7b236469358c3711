import com.fasterxml.jackson.databind.JsonNode;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import org.apache.kafka.common.record.internal.ControlRecordType;
import org.apache.kafka.common.record.internal.DefaultRecordBatch;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.record.internal.RecordBatch;
import org.apache.kafka.storage.internals.log.UnifiedLog;

/** Reads every batch and data record in a partition's .log files, without loading or changing it. */
class SegmentFiles {
  static Object scan(JsonNode request) throws IOException {
    var directory = new File(request.get("directory").asText());
    var partition = UnifiedLog.parseTopicPartitionName(directory);
    File[] files = directory.listFiles((parent, name) -> name.endsWith(".log"));
    Arrays.sort(files);
    var segments = new ArrayList<Object>();
    var batches = new ArrayList<Object>();
    var records = new ArrayList<Object>();
    for (File file : files) {
      segments.add(Json.object("baseOffset", UnifiedLog.offsetFromFile(file), "sizeBytes", file.length()));
      var contents = MemoryRecords.readableRecords(ByteBuffer.wrap(Files.readAllBytes(file.toPath())));
      if (contents.validBytes() != file.length()) throw new IOException(file + " does not end with a whole batch");
      for (var batch : contents.batches()) {
        batch.ensureValid();
        int count = 0;
        for (var record : batch) {
          count++;
          if (batch.isControlBatch()) continue;
          records.add(Json.record(
              partition, record.offset(), record.timestamp(), batch.timestampType(),
              record.key(), record.value(), record.headers()));
        }
        batches.add(header(batch, count));
      }
    }
    return Json.object("segments", segments, "batches", batches, "records", records);
  }

  private static Object header(RecordBatch batch, int count) {
    return Json.object(
        "baseOffset", batch.baseOffset(), "lastOffset", batch.lastOffset(), "count", count,
        "magic", batch.magic(), "codec", batch.compressionType().name, "leaderEpoch", batch.partitionLeaderEpoch(),
        "producerId", batch.producerId(), "producerEpoch", batch.producerEpoch(), "baseSequence", batch.baseSequence(),
        "kind", kind(batch), "timestampType", batch.timestampType().name,
        "baseTimestamp", batch instanceof DefaultRecordBatch modern ? modern.baseTimestamp() : -1,
        "maxTimestamp", batch.maxTimestamp(), "deleteHorizon", batch.deleteHorizonMs().orElse(-1));
  }

  private static String kind(RecordBatch batch) {
    if (!batch.isControlBatch()) return batch.isTransactional() ? "transactional" : "data";
    var records = batch.iterator();
    var type = records.hasNext() ? ControlRecordType.parse(records.next().key()) : ControlRecordType.UNKNOWN;
    return type == ControlRecordType.COMMIT ? "commit" : type == ControlRecordType.ABORT ? "abort" : "control";
  }
}
