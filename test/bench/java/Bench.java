import java.io.File;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.Map;
import java.util.Optional;
import java.util.TreeSet;
import java.util.zip.CRC32C;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.record.internal.FileRecords;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.server.util.KafkaScheduler;
import org.apache.kafka.storage.internals.log.Cleaner;
import org.apache.kafka.storage.internals.log.LogConfig;
import org.apache.kafka.storage.internals.log.LogDirFailureChannel;
import org.apache.kafka.storage.internals.log.LogToClean;
import org.apache.kafka.storage.internals.log.ProducerStateManagerConfig;
import org.apache.kafka.storage.internals.log.SkimpyOffsetMap;
import org.apache.kafka.storage.internals.log.UnifiedLog;
import org.apache.kafka.storage.internals.utils.Throttler;
import org.apache.kafka.storage.log.metrics.BrokerTopicStats;

/** Kafka's side of the benchmarks: `Bench JOB PARTITION`. `compact` and `digest` also take a log directory. It loads nothing that the job does not need. */
public class Bench {
  // A broker's defaults: log.cleaner.dedupe.buffer.size, log.cleaner.io.buffer.size and its load factor.
  private static final int MAP_BYTES = 128 << 20;
  private static final int IO_BYTES = 512 << 10;
  private static final double LOAD_FACTOR = 0.9;

  public static void main(String[] arguments) throws Exception {
    var partition = new File(arguments[1]);
    switch (arguments[0]) {
      case "recover" -> close(open(partition, false));
      case "compact" -> compact(partition);
      case "recompress" -> recompress(partition);
      case "digest" -> digest(partition);
      default -> throw new IllegalArgumentException(arguments[0]);
    }
    System.exit(0);
  }

  /** What a broker has once for all its logs. */
  private static class Shared {
    static final KafkaScheduler SCHEDULER = new KafkaScheduler(1);
    static final BrokerTopicStats STATS = new BrokerTopicStats();
    static final LogConfig CONFIG =
        new LogConfig(Map.of("cleanup.policy", "compact", "segment.bytes", 128 << 20, "file.delete.delay.ms", 0));

    static {
      SCHEDULER.startup();
    }
  }

  private static UnifiedLog open(File partition, boolean wasShutDownCleanly) throws Exception {
    var log = UnifiedLog.create(
        partition, Shared.CONFIG, 0, 0, Shared.SCHEDULER, Shared.STATS, Time.SYSTEM, Integer.MAX_VALUE,
        new ProducerStateManagerConfig(Integer.MAX_VALUE, false), Integer.MAX_VALUE,
        new LogDirFailureChannel(1), wasShutDownCleanly, Optional.empty());
    log.updateHighWatermark(log.logEndOffset());
    return log;
  }

  private static void close(UnifiedLog log) throws Exception {
    log.prepareActiveSegmentForClose();
    log.close();
  }

  /** One cleaner thread, as a broker has by default, with as many passes as its map needs to reach each active segment. */
  private static void compact(File directory) throws Exception {
    var throttler = new Throttler(Double.MAX_VALUE, Long.MAX_VALUE, "cleaner-io", "bytes", Time.SYSTEM);
    var cleaner = new Cleaner(0, new SkimpyOffsetMap(MAP_BYTES), IO_BYTES, 1 << 26, LOAD_FACTOR, throttler, Time.SYSTEM, p -> {});
    for (File partition : partitionsOf(directory)) {
      var log = open(partition, true);
      long end = log.activeSegment().baseOffset();
      for (long dirty = 0; dirty < end; ) dirty = cleaner.clean(new LogToClean(log, dirty, end, false)).getKey();
      close(log);
    }
  }

  /** Kafka has no tool for this. It is what a broker does to a produced batch, with no index written. */
  private static void recompress(File partition) throws Exception {
    var zstd = Compression.zstd().build();
    var buffer = ByteBuffer.allocate(1 << 20);
    for (File file : logsOf(partition)) {
      var aside = new File(file + ".cleaned").toPath();
      try (var source = FileRecords.open(file, false);
          var target = FileChannel.open(aside, StandardOpenOption.CREATE_NEW, StandardOpenOption.WRITE)) {
        for (var batch : source.batches()) {
          batch.ensureValid();
          var builder = MemoryRecords.builder(buffer.clear(), zstd, batch.timestampType(), batch.baseOffset());
          for (var record : batch) builder.append(record);
          builder.build().writeFullyTo(target);
        }
        target.force(true);
      }
      Files.move(aside, file.toPath(), StandardCopyOption.ATOMIC_MOVE);
    }
  }

  /** What Kafka reads from a partition, in a line. */
  private static void digest(File partition) throws Exception {
    var sum = new CRC32C();
    var numbers = ByteBuffer.allocate(16);
    var codecs = new TreeSet<String>();
    long count = 0;
    for (File file : logsOf(partition)) {
      try (var source = FileRecords.open(file, false)) {
        for (var batch : source.batches()) {
          batch.ensureValid();
          for (var record : batch) {
            codecs.add(batch.compressionType().name);
            sum.update(numbers.clear().putLong(record.offset()).putLong(record.timestamp()).flip());
            sum.update(record.key());
            sum.update(record.value());
            count++;
          }
        }
      }
    }
    System.out.println(count + " records, " + codecs + ", CRC " + sum.getValue());
  }

  private static File[] logsOf(File partition) {
    return Arrays.stream(partitionsOf(partition))
        .flatMap(one -> Arrays.stream(one.listFiles((directory, name) -> name.endsWith(".log"))))
        .sorted()
        .toArray(File[]::new);
  }

  /** Those of a log directory, or else the one that it is. */
  private static File[] partitionsOf(File directory) {
    File[] inside = directory.listFiles((parent, name) -> name.startsWith("bench-"));
    return inside.length > 0 ? inside : new File[] {directory};
  }
}
