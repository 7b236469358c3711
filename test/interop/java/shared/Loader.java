import com.fasterxml.jackson.databind.JsonNode;
import java.io.File;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * Loads logs as a starting broker does and reads them as a consumer does. Each release supplies its own LoadedLog.
 * Record classes moved between packages, so they are never named here.
 */
class Loader {
  private static final short ABORT_MARKER = 0;

  record Aborted(long producerId, long firstOffset) {}

  static Object loadLogDirectory(JsonNode request) throws Exception {
    var partitions = new TreeMap<String, Object>();
    for (File directory : new File(request.get("directory").asText()).listFiles(File::isDirectory)) {
      if (directory.getName().equals("__cluster_metadata-0")) continue;
      var loaded = load(directory, request);
      // A broker loads these, and can fail on them, but never serves them.
      if (!directory.getName().matches(".*-(delete|future|stray)")) partitions.put(directory.getName(), loaded);
    }
    return partitions;
  }

  static Object loadPartition(JsonNode request) throws Exception {
    return load(new File(request.get("directory").asText()), request);
  }

  static void open(JsonNode request) throws Exception {
    new LoadedLog(new File(request.get("directory").asText()), request).close();
  }

  static boolean wasShutDownCleanly(File partitionDirectory) {
    return new File(partitionDirectory.getParentFile(), ".kafka_cleanshutdown").exists();
  }

  private static Map<String, Object> load(File directory, JsonNode request) throws Exception {
    try (var log = new LoadedLog(directory, request)) {
      return Json.object(
          "logStartOffset", log.log.logStartOffset(),
          "logEndOffset", log.log.logEndOffset(),
          "lastStableOffset", log.lastStableOffset(),
          "uncommitted", consume(log, false),
          "committed", consume(log, true));
    }
  }

  private static List<Object> consume(LoadedLog log, boolean committedOnly) throws Exception {
    var records = new ArrayList<Object>();
    long end = committedOnly ? log.lastStableOffset() : log.log.logEndOffset();
    for (long next = log.log.logStartOffset(), fetchedAt = -1; next < end && next > fetchedAt; ) {
      fetchedAt = next;
      var fetch = log.fetch(next, committedOnly);
      var pending = new ArrayList<>(fetch.aborted());
      var aborting = new HashSet<Long>();
      for (var batch : fetch.records().batches()) {
        batch.ensureValid();
        for (Aborted aborted : pending) {
          if (aborted.firstOffset() <= batch.lastOffset()) aborting.add(aborted.producerId());
        }
        pending.removeIf(aborted -> aborted.firstOffset() <= batch.lastOffset());
        boolean hidden = batch.isTransactional() && aborting.contains(batch.producerId());
        for (var record : batch) {
          if (batch.isControlBatch()) {
            if (record.key().getShort(2) == ABORT_MARKER) aborting.remove(batch.producerId());
          } else if (!hidden && record.offset() >= next) {
            records.add(Json.record(
                log.log.topicPartition(), record.offset(), record.timestamp(), batch.timestampType(),
                record.key(), record.value(), record.headers()));
            next = record.offset() + 1;
          }
        }
        next = batch.nextOffset();
      }
    }
    return records;
  }
}
