import java.io.StringReader;
import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import java.util.Properties;
import java.util.Scanner;

/** Reads one hex-encoded properties text a line, and prints its trimmed pairs on one line. */
public class DumpProperties {
  static String hex(String text) {
    return HexFormat.of().formatHex(text.trim().getBytes(StandardCharsets.UTF_8));
  }

  public static void main(String[] args) throws Exception {
    Scanner in = new Scanner(System.in);
    while (in.hasNextLine()) {
      StringBuilder out = new StringBuilder();
      Properties inOrder = new Properties() {
        @Override
        public Object put(Object key, Object value) {
          out.append(hex((String) key)).append('=').append(hex((String) value)).append(' ');
          return null;
        }
      };
      inOrder.load(new StringReader(new String(HexFormat.of().parseHex(in.nextLine()), StandardCharsets.UTF_8)));
      System.out.println(out);
    }
  }
}
