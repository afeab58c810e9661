package cli

import (
	"slices"
	"strings"
)

// flumeOptions are flume-ng's options, and whether each takes a value.
var flumeOptions = map[string]bool{
	"c": true, "conf": true, "C": true, "classpath": true, "plugins-path": true,
	"n": true, "name": true, "f": true, "conf-file": true, "u": true, "conf-uri": true,
	"conf-user": true, "conf-password": true, "i": true, "poll-interval": true,
	"b": true, "backup-directory": true, "a": true, "auth-provider": true, "conf-provider": true,
	"z": true, "zkConnString": true, "p": true, "zkBasePath": true,
	"d": false, "dryrun": false, "no-reload-conf": false, "h": false, "help": false,
}

// ownOptions are the options that sluice adds, in the same form.
var ownOptions = map[string]bool{
	"define": true, "workdir": true, "state-dir": true, "log-format": true, "log-level": true,
	"drain-timeout": true, "rejects-limit": true, "cpu-profile": true,
	"once": false, "version": false, "adopt-state": false, "rejects-drop": false, "all": false,
}

// flumeAbbreviations are short options of more than one letter, which pflag cannot have.
var flumeAbbreviations = map[string]string{"user": "conf-user", "pwd": "conf-password", "prov": "conf-provider"}

// jvmPrefixes start the options that only a JVM has a use for.
var jvmPrefixes = []string{"X", "javaagent", "agentlib", "agentpath"}

// dashes are the hyphen and what typesetting turns one or two hyphens into.
const dashes = "-‐‑‒–—―−－"

// rewriteArgs turns a flume-ng command line, without the program name, into one
// that pflag reads the same way. Left alone, pflag would take -name for -n ame.
func rewriteArgs(args []string) []string {
	out := make([]string, 0, len(args))
	sawCommand := false
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg == "--" {
			return append(out, args[i:]...)
		}
		option := strings.TrimLeft(arg, dashes)
		if option == arg || option == "" {
			if arg == "node" && !sawCommand {
				arg = "agent"
			}
			sawCommand = true
			out = append(out, arg)
			continue
		}
		rewritten, valueFollows := rewriteOption(arg, option)
		if rewritten != "" {
			out = append(out, rewritten)
		}
		if valueFollows && i+1 < len(args) {
			i++
			out = append(out, args[i])
		}
	}
	return out
}

// rewriteOption rewrites arg, which is option behind some dashes. It returns "" to drop it.
func rewriteOption(arg, option string) (rewritten string, valueFollows bool) {
	name, value, hasValue := strings.Cut(option, "=")
	if property, ok := strings.CutPrefix(name, "D"); ok && property != "" {
		return "--define=" + property + "=" + value, false
	}
	if slices.ContainsFunc(jvmPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
		return "", false
	}
	if long, ok := flumeAbbreviations[name]; ok {
		option, name = long+option[len(name):], long
	}
	takesValue, known := flumeOptions[name]
	if !known {
		takesValue, known = ownOptions[name]
	}
	switch {
	case len(name) == 1:
		return "-" + option, takesValue && !hasValue
	case !known && arg == "-"+option && flumeOptions[option[:1]] && !strings.HasPrefix(name, "conf"):
		return arg, false // a letter with its value attached: -na1
	}
	return "--" + option, takesValue && !hasValue
}
