package cli

import (
	"slices"
	"strings"
	"testing"
)

func TestRewriteArgs(t *testing.T) {
	tests := map[string]string{
		"agent -n a1 -c conf -f x.conf --once":                                         "agent -n a1 -c conf -f x.conf --once",
		"node -name a1 -conf conf -conf-file x.conf":                                   "agent --name a1 --conf conf --conf-file x.conf",
		"agent -name=a1 -no-reload-conf -f=x":                                          "agent --name=a1 --no-reload-conf -f=x",
		"agent -Dflume.root.logger=INFO,console -Dk -Da=b=c":                           "agent --define=flume.root.logger=INFO,console --define=k= --define=a=b=c",
		"agent -Xmx1g -XX:+UseG1GC -javaagent:a.jar=b -agentlib:jdwp -agentpath:/a -d": "agent -d",
		"agent -user me -pwd -Xsecret -prov=p":                                         "agent --conf-user me --conf-password -Xsecret --conf-provider=p",
		"-n node node -f -Dx --workdir —w node":                                        "-n node agent -f -Dx --workdir —w node",
		"agent –n a1 —conf-file x–y -–conf c –Dk=–v":                                   "agent -n a1 --conf-file x–y --conf c --define=k=–v",
		"agent -na1 -fmy-agent.conf -conf-flie x":                                      "agent -na1 -fmy-agent.conf --conf-flie x",
		"agent - -- -name": "agent - -- -name",
		"agent -name":      "agent --name",
		"":                 "",
	}
	for line, want := range tests {
		if got := rewriteArgs(strings.Fields(line)); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s: got %q, want %s", line, got, want)
		}
	}
}
