import java.io.*;
import java.nio.charset.StandardCharsets;
import java.time.*;
import java.util.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * Arguments: brokers, topic. Writes every record below the present end offsets
 * to standard output, in the framing that kafka_read.go decodes.
 */
public class ReadTopic {
  static final Duration PATIENCE = Duration.ofSeconds(60);

  public static void main(String[] args) throws IOException {
    Map<String, Object> config = Map.of(
        "bootstrap.servers", args[0],
        "allow.auto.create.topics", false,
        "auto.offset.reset", "none",
        "fetch.max.wait.ms", 20,
        "max.poll.records", 10_000,
        "max.partition.fetch.bytes", 8 << 20,
        "receive.buffer.bytes", -1);
    var bytes = new ByteArrayDeserializer();
    try (var consumer = new KafkaConsumer<>(config, bytes, bytes);
        var out = new DataOutputStream(new BufferedOutputStream(new FileOutputStream(FileDescriptor.out), 1 << 16))) {
      copy(consumer, args[1], out);
    }
  }

  static void copy(Consumer<byte[], byte[]> consumer, String topic, DataOutputStream out) throws IOException {
    var unread = new ArrayList<TopicPartition>();
    consumer.partitionsFor(topic).forEach(p -> unread.add(new TopicPartition(topic, p.partition())));
    if (unread.isEmpty()) {
      throw new IOException("there is no topic " + topic);
    }
    consumer.assign(unread);
    consumer.seekToBeginning(unread);
    var ends = consumer.endOffsets(unread);
    var deadline = Instant.now().plus(PATIENCE);
    while (true) {
      unread.removeIf(p -> consumer.position(p) >= ends.get(p));
      if (unread.isEmpty()) {
        return;
      }
      var records = consumer.poll(Duration.ofMillis(200));
      for (var partition : records.partitions()) {
        long end = ends.get(partition);
        for (var record : records.records(partition)) {
          if (record.offset() < end) {
            write(record, out);
          }
        }
      }
      if (!records.isEmpty()) {
        deadline = Instant.now().plus(PATIENCE);
      } else if (Instant.now().isAfter(deadline)) {
        throw new IOException("no progress on " + unread + " for " + PATIENCE.toSeconds() + " s");
      }
    }
  }

  static void write(ConsumerRecord<byte[], byte[]> record, DataOutputStream out) throws IOException {
    Header[] headers = record.headers().toArray();
    out.writeInt(record.partition());
    out.writeLong(record.offset());
    out.writeLong(record.timestamp());
    out.writeInt(headers.length);
    writeField(record.key(), out);
    writeField(record.value(), out);
    for (Header header : headers) {
      writeField(header.key().getBytes(StandardCharsets.UTF_8), out);
      writeField(header.value(), out);
    }
  }

  static void writeField(byte[] field, DataOutputStream out) throws IOException {
    out.writeInt(field == null ? -1 : field.length);
    if (field != null) {
      out.write(field);
    }
  }
}
