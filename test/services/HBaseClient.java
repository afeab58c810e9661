import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.*;
import java.nio.file.*;
import java.util.*;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Without arguments, runs a command for each line of standard input. An answer
 * ends in a line "." or, after a failure, "!" and the cause.
 *
 * <p>With the arguments file, table and family, stores each line of the file as
 * Flume's simple serializer would, in large batches, and then waits for a signal.
 */
public class HBaseClient {
  static final HexFormat HEX = HexFormat.of();
  static final byte[] COUNTER_ROW = Bytes.toBytes("incRow"), COUNTER = Bytes.toBytes("iCol");
  static final int BATCH = 5000;

  public static void main(String[] args) throws Exception {
    var config = HBaseConfiguration.create();
    config.setInt("hbase.client.pause", 20);
    config.setInt("hbase.client.retries.number", 35);
    try (var connection = ConnectionFactory.createConnection(config)) {
      if (args.length > 0) {
        load(connection.getTable(TableName.valueOf(args[1])), Path.of(args[0]), Bytes.toBytes(args[2]));
        Thread.currentThread().join();
      }
      var in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
      var out = new PrintWriter(new BufferedWriter(new OutputStreamWriter(System.out, UTF_8), 1 << 16));
      for (String line; (line = in.readLine()) != null; out.flush()) {
        try {
          run(connection, line.split(" "), out);
          out.println(".");
        } catch (Exception e) {
          out.println("!" + e.toString().replace('\n', ' '));
        }
      }
    }
  }

  /** Each command but "ready" names a table first. */
  static void run(Connection connection, String[] words, PrintWriter out) throws Exception {
    var admin = connection.getAdmin();
    if (words[0].equals("ready")) {
      admin.listNamespaceDescriptors();
      return;
    }
    var name = TableName.valueOf(words[1]);
    var table = connection.getTable(name);
    switch (words[0]) {
      case "create" -> { // a family, then any keys at which regions start
        var splits = Arrays.stream(words).skip(3).map(Bytes::toBytes).toArray(byte[][]::new);
        var descriptor = TableDescriptorBuilder.newBuilder(name).setColumnFamily(ColumnFamilyDescriptorBuilder.of(words[2])).build();
        admin.createTableAsync(descriptor, splits.length == 0 ? null : splits).get();
      }
      case "add-family" -> admin.addColumnFamily(name, ColumnFamilyDescriptorBuilder.of(words[2]));
      case "families" -> admin.getDescriptor(name).getColumnFamilyNames().forEach(f -> out.println(Bytes.toString(f)));
      case "disable" -> admin.disableTable(name);
      case "enable" -> admin.enableTable(name);
      case "drop" -> {
        admin.disableTable(name);
        admin.deleteTable(name);
      }
      case "split" -> admin.split(name, Bytes.toBytes(words[2]));
      case "servers" -> { // one line for each region
        for (var location : connection.getRegionLocator(name).getAllRegionLocations()) {
          out.println(location.getServerName() == null ? "none" : location.getServerName().getAddress());
        }
      }
      case "counter" -> { // that of the simple serializer, in a family
        byte[] value = table.get(new Get(COUNTER_ROW)).getValue(Bytes.toBytes(words[2]), COUNTER);
        out.println(value == null ? 0 : Bytes.toLong(value));
      }
      case "scan" -> { // a line for each cell: row, family:qualifier and value, in hex
        try (var scanner = table.getScanner(new Scan().setCacheBlocks(false))) {
          for (var row : scanner) {
            for (var cell : row.rawCells()) {
              out.println(HEX.formatHex(row.getRow()) + " " + HEX.formatHex(CellUtil.cloneFamily(cell)) + "3a"
                  + HEX.formatHex(CellUtil.cloneQualifier(cell)) + " " + HEX.formatHex(CellUtil.cloneValue(cell)));
            }
          }
        }
      }
      default -> throw new IllegalArgumentException("unknown command");
    }
  }

  static void load(Table table, Path file, byte[] family) throws IOException {
    byte[] column = Bytes.toBytes("pCol");
    var random = new SplittableRandom();
    var puts = new ArrayList<Put>();
    try (var in = Files.newBufferedReader(file)) {
      for (String line = in.readLine(); line != null; ) {
        byte[] row = Bytes.toBytes("default" + new UUID(random.nextLong(), random.nextLong()));
        puts.add(new Put(row).addColumn(family, column, Bytes.toBytes(line)));
        line = in.readLine();
        if (line == null || puts.size() == BATCH) {
          table.put(puts);
          table.incrementColumnValue(COUNTER_ROW, family, COUNTER, puts.size());
          puts.clear();
        }
      }
    }
  }
}
