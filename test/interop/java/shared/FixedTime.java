import com.fasterxml.jackson.databind.JsonNode;
import java.util.function.Supplier;
import org.apache.kafka.common.utils.Time;

/** A wall clock that stands still. */
record FixedTime(long milliseconds) implements Time {
  static Time of(JsonNode request) {
    return new FixedTime(request.path("now").asLong(System.currentTimeMillis()));
  }

  public long hiResClockMs() {
    return nanoseconds() / 1_000_000;
  }

  public long nanoseconds() {
    return System.nanoTime();
  }

  public void sleep(long ms) {}

  public void waitObject(Object monitor, Supplier<Boolean> condition, long deadlineMs) {
    throw new UnsupportedOperationException("no deadline ever passes on a fixed clock");
  }
}
