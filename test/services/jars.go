// Package services runs real HDFS, Kafka and Flume for tests, benchmarks and
// trials. It needs a JDK (17 or newer) and Maven on PATH.
//
// The servers come from Apache's jars on Maven Central, which are fetched on
// first use and kept in the user's cache folder. Every node is a process of its
// own that listens on loopback only and, on Linux, dies with this one.
//
// A context bounds the call it is passed to, never the life of a server. The
// methods that start, stop or signal one node must not overlap each other.
package services

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// The versions of the servers.
const (
	HadoopVersion = "3.4.2"
	KafkaVersion  = "4.1.1"
	FlumeVersion  = "1.11.0"
)

const (
	copyJarsGoal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
	// stderrLogger gives every JVM the same log, with no configuration file.
	stderrLogger = "org.slf4j:slf4j-simple:1.7.36"
)

// jarSet is a list of Maven artifacts, as group:artifact:version, that run
// together on one class path.
type jarSet struct {
	name      string
	artifacts []string
}

// classPath returns a class path with the set and all that it depends on.
func (s jarSet) classPath(ctx context.Context) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	pom := s.pom()
	sum := sha256.Sum256([]byte(pom))
	dir := filepath.Join(cache, "sluice-test", fmt.Sprintf("%s-%x", s.name, sum[:6]))
	if !exists(dir) {
		if err := resolve(ctx, pom, dir); err != nil {
			return "", fmt.Errorf("fetch the %s jars: %w", s.name, err)
		}
	}
	return filepath.Join(dir, "*"), nil
}

func (s jarSet) pom() string {
	var b strings.Builder
	b.WriteString("<project><modelVersion>4.0.0</modelVersion>\n" +
		"<groupId>sluice.test</groupId><artifactId>jars</artifactId><version>1</version>\n<dependencies>\n")
	for _, artifact := range append([]string{stderrLogger}, s.artifacts...) {
		part := strings.Split(artifact, ":")
		fmt.Fprintf(&b, "<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version>"+
			"<exclusions><exclusion><groupId>org.slf4j</groupId><artifactId>slf4j-reload4j</artifactId></exclusion></exclusions>"+
			"</dependency>\n", part[0], part[1], part[2])
	}
	b.WriteString("</dependencies></project>\n")
	return b.String()
}

// resolve puts the pom's jars in dir, which appears whole or not at all.
func resolve(ctx context.Context, pom, dir string) (err error) {
	root := filepath.Dir(dir)
	if err := os.MkdirAll(root, 0o755); err != nil {
		return err
	}
	// One lock for all sets: Maven's own repository is not safe to share either.
	lock, err := os.Create(filepath.Join(root, "lock"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("lock %s: %w", lock.Name(), err)
	}
	if exists(dir) {
		return nil
	}

	work := filepath.Join(root, "partial")
	if err := os.RemoveAll(work); err != nil {
		return err
	}
	if err := writeFile(filepath.Join(work, "pom.xml"), pom); err != nil {
		return err
	}
	mvn := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", copyJarsGoal,
		"-DincludeScope=runtime", "-DoutputDirectory=jars")
	mvn.Dir = work
	var output strings.Builder
	if err := run("Maven", mvn, &output); err != nil {
		return fmt.Errorf("%w\n%s", err, lastLines(output.String()))
	}
	if err := os.Rename(filepath.Join(work, "jars"), dir); err != nil {
		return err
	}
	return os.RemoveAll(work)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func writeFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o644)
}
