package conf

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestSubstitution(t *testing.T) {
	t.Setenv("SLUICE_TEST", "env")
	var doubling, chain strings.Builder
	for i := range 30 {
		fmt.Fprintf(&doubling, "\nv%d = ${v%d}${v%[2]d}", i, i+1)
	}
	for i := range 40 {
		fmt.Fprintf(&chain, "\nv%d = ${v%d}", i, i+1)
	}
	tests := []struct{ text, want, problem string }{
		{"${a}/x\na = ${b}1\nb = 2", "21/x", ""},
		{"${a1.sinks.k1.type}", "hdfs", ""},
		{"${env:SLUICE_TEST}-${sys:p}", "env-property", ""},
		{"${${a}}\na = b\nb = nested", "nested", ""},
		{"${env:SLUICE_UNSET:-other}", "other", ""},
		{"${env:SLUICE_TEST:-${env:SLUICE_UNSET}}", "env", ""},
		{"$${a} ${open", "${a} ${open", ""},
		{"${date:yyyy-MM-dd_HH}", "2020-03-04_05", ""},
		{"${date:EEE}", "${date:EEE}", ":10: error:…pattern"},
		{"${env:SLUICE_UNSET}", "${env:SLUICE_UNSET}", ":10: error:…${env:SLUICE_UNSET} is not set"},
		{"${SLUICE_TEST}", "${SLUICE_TEST}", ":10: error:…write ${env:NAME}"},
		{"${a}\na = ${sys:q}", "${sys:q}", ":11: error:…-D"},
		{"${a}\na = ${b}\nb = ${a}", "${a}", ":10: error:…cycle"},
		{"${v0}" + doubling.String() + "\nv30 = x", "${v0}", ":10: error:…16 MiB"},
		{"${v0}" + chain.String(), "${v0}", ":10: error:…32 keys"},
	}
	for _, test := range tests {
		t.Run(clip(test.text), func(t *testing.T) {
			f := load(t, Host{Starting: true, Properties: map[string]string{"p": "property"}}, clean+"a1.sinks.k1.hdfs.path = "+test.text)
			f.loaded = time.Date(2020, 3, 4, 5, 6, 7, 0, time.UTC)
			if got := configure(f.Agent("a1"))["k1"].Text; got != test.want {
				t.Errorf("got %q, want %q", clip(got), test.want)
			}
			if test.problem == "" {
				expect(t, f)
			} else {
				expect(t, f, test.problem)
			}
		})
	}
}

func TestEnvironmentFlag(t *testing.T) {
	t.Setenv("SLUICE_TEST", "env")
	host := Host{Properties: map[string]string{"propertiesImplementation": "org.apache.flume.node.EnvVarResolverProperties"}}
	f := load(t, host, clean+"a1.sinks.k1.hdfs.path = ${SLUICE_TEST}")
	if got := configure(f.Agent("a1"))["k1"].Text; got != "env" {
		t.Errorf("got %q", got)
	}
}

func TestUnsetVariableIsOneWarningUnderCheck(t *testing.T) {
	f := load(t, Host{}, clean+"a1.sinks.k1.hdfs.batchSize = ${env:SLUICE_UNSET}")
	configure(f.Agent("a1"))
	expect(t, f, ":10: warning:…is not set")
}

func TestShellVariablesAndGroupsStayLiteral(t *testing.T) {
	f := load(t, Host{Starting: true}, replace("app.log", "${f}")+`a1.sources.r1.shell = sh -c
a1.sources.r1.interceptors = i1
a1.sources.r1.interceptors.i1.type = static
a1.sources.r1.interceptors.i1.replaceString = ${year}`)
	if all := configure(f.Agent("a1")); all["r1"].Text != "tail -F /var/log/${f}" || all["i1"].Text != "${year}" {
		t.Errorf("got %+v", all)
	}
	expect(t, f)
}

func TestSecretStaysHiddenWhenSubstituted(t *testing.T) {
	t.Setenv("DB_PASSWORD", "hunter2")
	f := load(t, Host{}, clean+"a1.sinks.k1.hdfs.batchSize = ${a}\na = ${env:DB_PASSWORD}")
	configure(f.Agent("a1"))
	expect(t, f, "hdfs.batchSize is (hidden)")
}

func TestShellUseDoesNotHideUnsetVariableInPath(t *testing.T) {
	f := load(t, Host{Starting: true}, replace("app.log", "${a}")+"a1.sources.r1.shell = sh -c\na1.sinks.k1.hdfs.path = ${a}\na = ${b}")
	configure(f.Agent("a1"))
	expect(t, f, ":12: error: sink k1: hdfs.path: ${b} is not set")
}
