import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import java.util.regex.*;

/** For each line of a pattern and a text, both in hex, prints true, false or error. */
public class Matches {
    public static void main(String[] args) throws IOException {
        StringBuilder out = new StringBuilder();
        new BufferedReader(new InputStreamReader(System.in)).lines().forEach(line -> {
            String[] fields = line.split(" ", -1);
            try {
                out.append(Pattern.matches(decode(fields[0]), decode(fields[1]))).append('\n');
            } catch (PatternSyntaxException e) {
                out.append("error\n");
            }
        });
        System.out.print(out);
    }

    static String decode(String hex) {
        return new String(HexFormat.of().parseHex(hex), StandardCharsets.UTF_8);
    }
}
