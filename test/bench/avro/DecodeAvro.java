import java.io.BufferedWriter;
import java.io.File;
import java.io.OutputStreamWriter;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.HashMap;
import org.apache.avro.Conversions;
import org.apache.avro.Schema;
import org.apache.avro.data.TimeConversions;
import org.apache.avro.generic.GenericData;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DatumReader;
import org.apache.avro.io.DecoderFactory;
import org.apache.kafka.common.record.internal.FileRecords;
import org.apache.kafka.common.utils.Utils;

/**
 * `DecodeAvro SCHEMA_FOLDER LOG...` writes the lines of `kseg dump --json --encoding base64 --schemas`, with Kafka's reader
 * and Avro's fast reader. The decoder and the record are reused.
 */
public class DecodeAvro {
  @SuppressWarnings("unchecked")
  public static void main(String[] arguments) throws Exception {
    var data = new GenericData().setFastReaderEnabled(true);
    data.addLogicalTypeConversion(new Conversions.DecimalConversion());
    data.addLogicalTypeConversion(new TimeConversions.TimestampMillisConversion());
    var readers = new HashMap<Integer, DatumReader<Object>>();
    var line = new StringBuilder();
    BinaryDecoder decoder = null;
    Object decoded = null;
    try (var out = new BufferedWriter(new OutputStreamWriter(System.out, StandardCharsets.UTF_8), 1 << 16)) {
      for (int i = 1; i < arguments.length; i++) {
        try (var source = FileRecords.open(new File(arguments[i]), false)) {
          for (var batch : source.batches()) {
            batch.ensureValid();
            for (var record : batch) {
              byte[] value = Utils.toArray(record.value());
              int id = ByteBuffer.wrap(value).getInt(1);
              if (!readers.containsKey(id)) {
                readers.put(id, data.createDatumReader(new Schema.Parser().parse(new File(arguments[0], id + ".avsc"))));
              }
              decoder = DecoderFactory.get().binaryDecoder(value, 5, value.length - 5, decoder);
              decoded = readers.get(id).read(decoded, decoder);
              line.setLength(0);
              line.append("{\"topic\":\"bench\",\"partition\":0,\"offset\":").append(record.offset())
                  .append(",\"timestamp\":").append(record.timestamp())
                  .append(",\"timestampType\":\"").append(batch.timestampType())
                  .append("\",\"key\":{\"base64\":\"").append(Base64.getEncoder().encodeToString(Utils.toArray(record.key())))
                  .append("\"},\"value\":{\"base64\":\"").append(Base64.getEncoder().encodeToString(value))
                  .append("\"},\"headers\":[],\"valueSchemaId\":").append(id)
                  .append(",\"decodedValue\":").append(data.toString(decoded)).append("}\n");
              out.append(line);
            }
          }
        }
      }
    }
  }
}
