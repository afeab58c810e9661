package services

import (
	"context"
	"io"
)

// RunWithKafka runs a Java source file to its end, with Kafka's clients on the class path.
func RunWithKafka(ctx context.Context, stdout io.Writer, file string, args ...string) error {
	jars, err := kafkaJars.classPath(ctx)
	if err != nil {
		return err
	}
	return runJavaTool(ctx, stdout, jars, file, args...)
}
