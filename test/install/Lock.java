import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

/** Tries to lock a file with the call that a broker uses, says how that went, and keeps the lock until its input ends. */
public class Lock {
  public static void main(String[] args) throws Exception {
    try (FileChannel file = FileChannel.open(Path.of(args[0]), StandardOpenOption.CREATE, StandardOpenOption.WRITE)) {
      System.out.println(file.tryLock() == null ? "refused" : "locked");
      System.in.read();
    }
  }
}
