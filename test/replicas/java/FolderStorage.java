import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.server.log.remote.storage.LogSegmentData;
import org.apache.kafka.server.log.remote.storage.RemoteLogSegmentMetadata;
import org.apache.kafka.server.log.remote.storage.RemoteLogSegmentMetadata.CustomMetadata;
import org.apache.kafka.server.log.remote.storage.RemoteResourceNotFoundException;
import org.apache.kafka.server.log.remote.storage.RemoteStorageException;
import org.apache.kafka.server.log.remote.storage.RemoteStorageManager;

/** Remote storage for small segments in a local folder, as FOLDER/topic-0/BASE_OFFSET-ID.KIND. */
public class FolderStorage implements RemoteStorageManager {
  private static final String LOG = "log";
  private Path folder;

  public void configure(Map<String, ?> settings) {
    folder = Path.of((String) settings.get("folder"));
  }

  public Optional<CustomMetadata> copyLogSegmentData(RemoteLogSegmentMetadata segment, LogSegmentData data)
      throws RemoteStorageException {
    try {
      Files.createDirectories(file(segment, LOG).getParent());
      Files.copy(data.offsetIndex(), file(segment, IndexType.OFFSET));
      Files.copy(data.timeIndex(), file(segment, IndexType.TIMESTAMP));
      Files.copy(data.producerSnapshotIndex(), file(segment, IndexType.PRODUCER_SNAPSHOT));
      if (data.transactionIndex().isPresent()) Files.copy(data.transactionIndex().get(), file(segment, IndexType.TRANSACTION));
      var epochs = new byte[data.leaderEpochIndex().remaining()];
      data.leaderEpochIndex().duplicate().get(epochs);
      Files.write(file(segment, IndexType.LEADER_EPOCH), epochs);
      Files.copy(data.logSegment(), file(segment, LOG));
      return Optional.empty();
    } catch (IOException failure) {
      throw new RemoteStorageException(failure);
    }
  }

  public InputStream fetchLogSegment(RemoteLogSegmentMetadata segment, int start) throws RemoteStorageException {
    return fetchLogSegment(segment, start, segment.segmentSizeInBytes() - 1);
  }

  public InputStream fetchLogSegment(RemoteLogSegmentMetadata segment, int start, int last) throws RemoteStorageException {
    return new ByteArrayInputStream(read(file(segment, LOG)), start, last - start + 1);
  }

  public InputStream fetchIndex(RemoteLogSegmentMetadata segment, IndexType type) throws RemoteStorageException {
    return new ByteArrayInputStream(read(file(segment, type)));
  }

  public void deleteLogSegmentData(RemoteLogSegmentMetadata segment) throws RemoteStorageException {
    try {
      Files.deleteIfExists(file(segment, LOG));
      for (var type : IndexType.values()) Files.deleteIfExists(file(segment, type));
    } catch (IOException failure) {
      throw new RemoteStorageException(failure);
    }
  }

  public void close() {}

  private Path file(RemoteLogSegmentMetadata segment, Object kind) {
    String name = "%020d-%s.%s".formatted(segment.startOffset(), segment.remoteLogSegmentId().id(), kind);
    return folder.resolve(segment.topicIdPartition().topicPartition().toString()).resolve(name);
  }

  private static byte[] read(Path file) throws RemoteStorageException {
    if (!Files.exists(file)) throw new RemoteResourceNotFoundException(file.toString());
    try {
      return Files.readAllBytes(file);
    } catch (IOException failure) {
      throw new RemoteStorageException(failure);
    }
  }
}
