import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeader;
import org.apache.kafka.common.record.TimestampType;

/** Records in the shape of `kseg dump --records --json`, in both directions. */
class Json {
  static final ObjectMapper MAPPER = new ObjectMapper();

  static Map<String, Object> object(Object... namesAndValues) {
    var object = new LinkedHashMap<String, Object>();
    for (int i = 0; i < namesAndValues.length; i += 2) object.put((String) namesAndValues[i], namesAndValues[i + 1]);
    return object;
  }

  static Map<String, Object> record(
      TopicPartition partition, long offset, long timestamp, TimestampType type,
      ByteBuffer key, ByteBuffer value, Header[] headers) {
    var shownHeaders = new ArrayList<Object>();
    for (Header header : headers) shownHeaders.add(object("key", header.key(), "value", show(wrap(header.value()))));
    return object(
        "topic", partition.topic(), "partition", partition.partition(), "offset", offset,
        "timestamp", timestamp, "timestampType", type.name,
        "key", show(key), "value", show(value), "headers", shownHeaders);
  }

  static ByteBuffer wrap(byte[] bytes) {
    return bytes == null ? null : ByteBuffer.wrap(bytes);
  }

  private static Object show(ByteBuffer bytes) {
    if (bytes == null) return null;
    try {
      return StandardCharsets.UTF_8.newDecoder().decode(bytes.duplicate()).toString();
    } catch (CharacterCodingException notText) {
      var base64 = Base64.getEncoder().encode(bytes.duplicate());
      return object("base64", StandardCharsets.US_ASCII.decode(base64).toString());
    }
  }

  static byte[] bytes(JsonNode shown) {
    if (shown.isNull() || shown.isMissingNode()) return null;
    if (shown.isTextual()) return shown.asText().getBytes(StandardCharsets.UTF_8);
    return Base64.getDecoder().decode(shown.get("base64").asText());
  }

  static List<Header> headers(JsonNode record) {
    var headers = new ArrayList<Header>();
    for (JsonNode header : record.path("headers")) {
      headers.add(new RecordHeader(header.get("key").asText(), bytes(header.path("value"))));
    }
    return headers;
  }

  static Map<String, String> settings(JsonNode object) {
    var settings = new HashMap<String, String>();
    object.fieldNames().forEachRemaining(name -> settings.put(name, object.get(name).asText()));
    return settings;
  }
}
