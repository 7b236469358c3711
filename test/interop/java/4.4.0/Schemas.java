import com.fasterxml.jackson.core.json.JsonReadFeature;
import com.fasterxml.jackson.databind.JsonNode;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.PrintStream;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Optional;
import java.util.jar.JarFile;
import kafka.server.KafkaConfig;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.protocol.ApiMessage;
import org.apache.kafka.common.protocol.ByteBufferAccessor;
import org.apache.kafka.common.protocol.MessageUtil;
import org.apache.kafka.common.protocol.ObjectSerializationCache;
import org.apache.kafka.common.protocol.types.RawTaggedField;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.record.internal.Record;
import org.apache.kafka.common.record.internal.SimpleRecord;
import org.apache.kafka.metadata.MetadataRecordSerde;
import org.apache.kafka.server.common.ApiMessageAndVersion;
import org.apache.kafka.tools.DumpLogSegments;

/** Kafka's message definitions, the classes generated from them, and the parsers of DumpLogSegments. Bytes are base64. */
class Schemas {
  /** Every definition in Kafka's jars, other than those of requests and responses. */
  static Object definitions(JsonNode request) throws Exception {
    var reader = Json.MAPPER.reader().with(JsonReadFeature.ALLOW_JAVA_COMMENTS);
    var found = new ArrayList<Object>();
    for (String path : System.getProperty("java.class.path").split(File.pathSeparator)) {
      if (!new File(path).getName().matches("kafka.*\\.jar")) continue;
      try (var jar = new JarFile(path)) {
        for (var entry : Collections.list(jar.entries())) {
          if (!entry.getName().matches(".*(?<!Request|Response)\\.json")) continue;
          found.add(reader.readTree(jar.getInputStream(entry)));
        }
      }
    }
    return found;
  }

  static Object passwordSettings(JsonNode request) {
    var settings = KafkaConfig.configDef().configKeys().values().stream();
    return settings.filter(key -> key.type == ConfigDef.Type.PASSWORD).map(key -> key.name).toList();
  }

  /** Builds a message of `className` from its JSON, and writes it in the given envelope. */
  static Object serialize(JsonNode request) throws Exception {
    short version = (short) request.get("version").asInt();
    Class<?> converter = Class.forName(request.get("className").asText() + "JsonConverter");
    JsonNode json = Json.MAPPER.readTree(request.get("json").asText());
    var message = (ApiMessage) converter.getMethod("read", JsonNode.class, short.class).invoke(null, json, version);
    if (request.path("unknownTag").asBoolean()) message.unknownTaggedFields().add(new RawTaggedField(300, new byte[3]));
    byte[] bytes = switch (request.get("envelope").asText()) {
      case "key" -> MessageUtil.toCoordinatorTypePrefixedBytes(message);
      case "versioned" -> MessageUtil.toVersionPrefixedBytes(version, message);
      case "framed" -> framed(new ApiMessageAndVersion(message, version));
      default -> MessageUtil.byteBufferToArray(MessageUtil.toByteBufferAccessor(message, version).buffer());
    };
    Object written = converter.getMethod("write", message.getClass(), short.class).invoke(null, message, version);
    return Json.object("bytes", bytes, "json", written.toString());
  }

  private static byte[] framed(ApiMessageAndVersion message) {
    var cache = new ObjectSerializationCache();
    var buffer = ByteBuffer.allocate(MetadataRecordSerde.INSTANCE.recordSize(message, cache));
    MetadataRecordSerde.INSTANCE.write(message, cache, new ByteBufferAccessor(buffer));
    return buffer.array();
  }

  /** The key and payload that the named parser gives for a record at offset 0. */
  static Object parse(JsonNode request) throws Exception {
    Class<?> type = Class.forName(DumpLogSegments.class.getName() + "$" + request.get("parser").asText());
    var constructor = type.getDeclaredConstructor();
    constructor.setAccessible(true);
    Object result = open(type.getMethod("parse", Record.class)).invoke(constructor.newInstance(), record(request));
    var text = Json.object();
    part(result, "key").ifPresent(key -> text.put("key", key));
    part(result, "value").ifPresent(value -> text.put("payload", value));
    return text;
  }

  private static Optional<?> part(Object result, String name) throws Exception {
    return (Optional<?>) open(result.getClass().getMethod(name)).invoke(result);
  }

  static Object printControlRecord(JsonNode request) throws Exception {
    PrintStream original = System.out;
    var printed = new ByteArrayOutputStream();
    System.setOut(new PrintStream(printed, true, StandardCharsets.UTF_8));
    try {
      open(DumpLogSegments.class.getDeclaredMethod("printControlRecord", Record.class)).invoke(null, record(request));
    } finally {
      System.setOut(original);
    }
    return printed.toString(StandardCharsets.UTF_8);
  }

  private static Record record(JsonNode request) throws Exception {
    var record = new SimpleRecord(request.get("key").binaryValue(), request.get("value").binaryValue());
    return MemoryRecords.withRecords(Compression.NONE, record).records().iterator().next();
  }

  private static Method open(Method method) {
    method.setAccessible(true);
    return method;
  }
}
