import com.fasterxml.jackson.databind.JsonNode;
import java.io.File;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.common.record.internal.ControlRecordType;
import org.apache.kafka.common.record.internal.EndTransactionMarker;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.server.common.RequestLocal;
import org.apache.kafka.storage.internals.log.AppendOrigin;
import org.apache.kafka.storage.internals.log.LogStartOffsetIncrementReason;
import org.apache.kafka.storage.internals.log.UnifiedLog;
import org.apache.kafka.storage.internals.log.VerificationGuard;

/** Writes a partition as its leader would, and leaves its log directory as after an orderly shutdown. */
class Appender {
  private static final short TRANSACTION_VERSION = 1;

  static Object write(JsonNode request) throws Exception {
    var directory = new File(request.get("directory").asText());
    Files.createDirectories(directory.toPath());
    try (var loaded = new LoadedLog(directory, request)) {
      UnifiedLog log = loaded.log;
      for (JsonNode step : request.get("steps")) {
        if (step.has("records")) append(log, batch(step), step, AppendOrigin.CLIENT);
        else if (step.has("batch")) append(log, MemoryRecords.readableRecords(Json.wrap(Json.bytes(step.get("batch")))), step, AppendOrigin.CLIENT);
        else if (step.has("marker")) append(log, marker(step), step, AppendOrigin.COORDINATOR);
        else if (log.activeSegment().size() > 0) log.roll();
      }
      log.updateHighWatermark(request.path("highWatermark").asLong(log.logEndOffset()));
      if (request.has("logStartOffset")) {
        long start = request.get("logStartOffset").asLong();
        log.maybeIncrementLogStartOffset(start, LogStartOffsetIncrementReason.ClientRecordDeletion);
        loaded.writeCheckpoint("log-start-offset-checkpoint", start);
      }
      loaded.writeCheckpoint("replication-offset-checkpoint", log.highWatermark());
      loaded.writeCheckpoint("recovery-point-offset-checkpoint", log.logEndOffset());
      Files.writeString(directory.toPath().resolveSibling(".kafka_cleanshutdown"), "");
      return Json.object("logEndOffset", log.logEndOffset());
    }
  }

  private static void append(UnifiedLog log, MemoryRecords records, JsonNode step, AppendOrigin origin) {
    log.appendAsLeader(
        records, step.path("leaderEpoch").asInt(0), origin,
        RequestLocal.noCaching(), VerificationGuard.SENTINEL, TRANSACTION_VERSION);
  }

  private static MemoryRecords batch(JsonNode step) {
    var builder = MemoryRecords.builder(
        ByteBuffer.allocate(1024), (byte) 2, Compression.of(step.path("codec").asText("none")).build(),
        TimestampType.CREATE_TIME, 0, -1,
        step.path("producerId").asLong(-1), (short) step.path("producerEpoch").asInt(-1),
        step.path("baseSequence").asInt(-1), step.path("transactional").asBoolean(), -1);
    for (JsonNode record : step.get("records")) {
      builder.append(
          record.get("timestamp").asLong(), Json.bytes(record.path("key")), Json.bytes(record.path("value")),
          Json.headers(record).toArray(Header[]::new));
    }
    return builder.build();
  }

  private static MemoryRecords marker(JsonNode step) {
    var type = step.get("marker").asText().equals("commit") ? ControlRecordType.COMMIT : ControlRecordType.ABORT;
    return MemoryRecords.withEndTransactionMarker(
        step.get("timestamp").asLong(), step.get("producerId").asLong(), (short) step.get("producerEpoch").asInt(),
        new EndTransactionMarker(type, 0));
  }
}
