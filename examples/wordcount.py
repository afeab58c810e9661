"""Counts the words that sluice delivered, in HDFS and in Kafka. See docs/spark.md."""
import sys

from pyspark.sql import SparkSession, functions

files, brokers, topic = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
inputs = {
    "HDFS": spark.read.text(files),
    "Kafka": spark.read.format("kafka").option("kafka.bootstrap.servers", brokers).option("subscribe", topic).load(),
}
for name, lines in inputs.items():
    words = lines.select(functions.explode(functions.split(lines.value.cast("string"), " ")).alias("word"))
    counts = words.groupBy("word").count().collect()
    print(name, sum(row["count"] for row in counts), "words,", len(counts), "different")
