import com.fasterxml.jackson.databind.JsonNode;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.util.Collections;

/**
 * Answers each line {"call": "Class.method", ...} with a line {"result": ...} or {"error": ...},
 * so that one JVM serves a whole test file. The method is static and takes the request.
 */
public class Driver {
  public static void main(String[] arguments) throws Exception {
    PrintStream answers = System.out;
    System.setOut(System.err);
    var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = requests.readLine()) != null; ) {
      answers.write(Json.MAPPER.writeValueAsBytes(answer(Json.MAPPER.readTree(line))));
      answers.write('\n');
      answers.flush();
    }
    Runtime.getRuntime().halt(0);
  }

  private static Object answer(JsonNode request) throws ReflectiveOperationException {
    String[] call = request.get("call").asText().split("\\.");
    try {
      Object result = Class.forName(call[0]).getDeclaredMethod(call[1], JsonNode.class).invoke(null, request);
      return Collections.singletonMap("result", result);
    } catch (InvocationTargetException failure) {
      var trace = new StringWriter();
      failure.getCause().printStackTrace(new PrintWriter(trace));
      return Collections.singletonMap("error", trace.toString());
    }
  }
}
