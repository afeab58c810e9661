// Command sluice ships logs as Apache Flume does, from the same config files.
package main

import (
	"os"

	"github.com/sluice-agent/sluice/cmd/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:]))
}
