package services

import (
	"bufio"
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

//go:embed ReadTopic.java
var readTopicSource string

// Record is a record as Kafka's Java consumer saw it. A null key or value is
// nil, and an empty one is not.
type Record struct {
	Partition  int
	Offset     int64
	Timestamp  time.Time
	Key, Value []byte
	Headers    []Header
}

// Header is one header of a Record.
type Header struct {
	Key   string
	Value []byte
}

// Records returns all that ReadTopic finds in a topic.
func (k *Kafka) Records(ctx context.Context, topic string) ([]Record, error) {
	var records []Record
	err := ReadTopic(ctx, k.Brokers(), topic, func(r Record) error {
		records = append(records, r)
		return nil
	})
	return records, err
}

// ReadTopic reads a topic with Kafka's Java consumer, from the start to the
// present end offsets, in order within each partition. The records are visit's
// to keep; an error from it ends the read.
func ReadTopic(ctx context.Context, brokers []string, topic string, visit func(Record) error) (err error) {
	jars, err := kafkaJars.classPath(ctx)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "sluice-read-topic-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	source := filepath.Join(dir, "ReadTopic.java")
	if err := writeFile(source, readTopicSource); err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reader, writer := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		writer.CloseWithError(runJavaTool(ctx, writer, jars, source, strings.Join(brokers, ","), topic))
	}()
	err = decodeRecords(bufio.NewReaderSize(reader, 1<<16), visit)
	cancel()
	reader.CloseWithError(err)
	<-ended
	if err != nil {
		return fmt.Errorf("read topic %s: %w", topic, err)
	}
	return nil
}

func decodeRecords(r *bufio.Reader, visit func(Record) error) error {
	for {
		var fixed [24]byte
		if _, err := io.ReadFull(r, fixed[:]); err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		record := Record{
			Partition: int(binary.BigEndian.Uint32(fixed[0:])),
			Offset:    int64(binary.BigEndian.Uint64(fixed[4:])),
			Timestamp: time.UnixMilli(int64(binary.BigEndian.Uint64(fixed[12:]))),
		}
		var err error
		if record.Key, record.Value, err = readPair(r); err != nil {
			return err
		}
		for range binary.BigEndian.Uint32(fixed[20:]) {
			key, value, err := readPair(r)
			if err != nil {
				return err
			}
			record.Headers = append(record.Headers, Header{string(key), value})
		}
		if err := visit(record); err != nil {
			return err
		}
	}
}

func readPair(r io.Reader) (key, value []byte, err error) {
	if key, err = readField(r); err != nil {
		return nil, nil, err
	}
	value, err = readField(r)
	return key, value, err
}

// readField reads a length, which is negative for null, and that many bytes.
func readField(r io.Reader) ([]byte, error) {
	var length int32
	if err := binary.Read(r, binary.BigEndian, &length); err != nil || length < 0 {
		return nil, err
	}
	field := make([]byte, length)
	_, err := io.ReadFull(r, field)
	return field, err
}
