package services

import (
	"context"
	"io"
	"os/exec"
	"slices"
)

// quickJVM trades top speed for a fast start and little memory.
var quickJVM = []string{"-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"}

var commonJVM = []string{
	"-XX:-UsePerfData", // a killed JVM would leave its counters in /tmp
	"-Djava.net.preferIPv4Stack=true",
	"-Dfile.encoding=UTF-8",
	"-Dorg.slf4j.simpleLogger.showDateTime=true",
	"-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
	"-Dorg.slf4j.simpleLogger.log.org.apache.hadoop.util.NativeCodeLoader=error",
}

// javaServer returns the command for a long-running class. Nil options mean quickJVM.
func javaServer(classPath string, options []string, mainAndArgs ...string) *exec.Cmd {
	if options == nil {
		options = quickJVM
	}
	return exec.Command("java", slices.Concat(commonJVM, options, []string{"-cp", classPath}, mainAndArgs)...)
}

// runJavaTool runs a class, or a source file, to its end.
func runJavaTool(ctx context.Context, stdout io.Writer, classPath, main string, args ...string) error {
	all := slices.Concat(commonJVM, quickJVM,
		[]string{"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", classPath, main}, args)
	return run(main, exec.CommandContext(ctx, "java", all...), stdout)
}
