import com.fasterxml.jackson.databind.JsonNode;
import java.lang.reflect.Method;
import java.util.Optional;
import org.apache.kafka.storage.internals.log.Cleaner;
import org.apache.kafka.storage.internals.log.LogCleanerManager;
import org.apache.kafka.storage.internals.log.LogToClean;
import org.apache.kafka.storage.internals.log.SkimpyOffsetMap;
import org.apache.kafka.storage.internals.log.UnifiedLog;
import org.apache.kafka.storage.internals.utils.Throttler;

/** The broker's compaction and retention, run once on a fixed clock. */
class Cleanup {
  private static final String CHECKPOINT = "cleaner-offset-checkpoint";

  /** One pass, whatever the dirty ratio. */
  static Object clean(JsonNode request) throws Exception {
    var time = FixedTime.of(request);
    try (var loaded = LoadedLog.atCheckpointedHighWatermark(request)) {
      UnifiedLog log = loaded.log;
      boolean activeIsCleanable = log.activeSegment().size() > 0 && log.lastStableOffset() == log.logEndOffset();
      if (request.path("roll").asBoolean() && activeIsCleanable) log.roll();
      Optional<Long> checkpoint =
          request.path("fromCheckpoint").asBoolean() ? LoadedLog.checkpoint(log.dir(), CHECKPOINT) : Optional.empty();
      // The broker's choice of range is not public, and a copy of it here would prove nothing.
      Object range = hidden(LogCleanerManager.class, "cleanableOffsets", UnifiedLog.class, Optional.class, long.class)
          .invoke(null, log, checkpoint, time.milliseconds());
      long firstDirty = (Long) hidden(range.getClass(), "firstDirtyOffset").invoke(range);
      long firstUncleanable = (Long) hidden(range.getClass(), "firstUncleanableDirtyOffset").invoke(range);
      var work = new LogToClean(log, firstDirty, firstUncleanable, false);
      if (work.firstUncleanableOffset() <= firstDirty) return Json.object("cleanerOffset", null);

      var map = new SkimpyOffsetMap(request.path("mapBytes").asInt(1 << 20));
      var throttler = new Throttler(Double.MAX_VALUE, Long.MAX_VALUE, "cleaner-io", "bytes", time);
      var cleaner = new Cleaner(0, map, 1 << 18, 1 << 26, 0.9, throttler, time, partition -> {});
      long cleanerOffset = cleaner.clean(work).getKey();
      loaded.writeCheckpoint(CHECKPOINT, cleanerOffset);
      return Json.object("cleanerOffset", cleanerOffset);
    }
  }

  static Object retain(JsonNode request) throws Exception {
    try (var loaded = LoadedLog.atCheckpointedHighWatermark(request)) {
      return Json.object("deletedSegments", loaded.log.deleteOldSegments());
    }
  }

  private static Method hidden(Class<?> owner, String name, Class<?>... parameters) throws NoSuchMethodException {
    Method method = owner.getDeclaredMethod(name, parameters);
    method.setAccessible(true);
    return method;
  }
}
