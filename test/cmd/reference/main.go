// Command reference prints docs/reference.md from the components' key declarations.
package main

import (
	"fmt"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice-agent/sluice/channel"
	_ "github.com/sluice-agent/sluice/cmd/cli" // registers the components
	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/interceptor"
	"github.com/sluice-agent/sluice/sink"
	"github.com/sluice-agent/sluice/source"
)

func main() {
	if _, err := fmt.Print(page()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func page() string {
	var text strings.Builder
	text.WriteString("# Key reference\n\n" +
		"<!-- Generated: go run ./test/cmd/reference > docs/reference.md -->\n\n" +
		"`type` takes the name in any case, or Flume's class. [Configuration](configuration.md) has the syntax and the keys that join components.\n")
	for _, kind := range []struct {
		title, prefix string
		types         []conf.TypeDoc
	}{
		{"Sources", "a1.sources.<name>.", source.Types.Reference()},
		{"Interceptors", "a1.sources.<source>.interceptors.<name>.", interceptor.Types.Reference()},
		{"Channels", "a1.channels.<name>.", channel.Types.Reference()},
		{"Sinks", "a1.sinks.<name>.", sink.Types.Reference()},
	} {
		fmt.Fprintf(&text, "\n## %s\n\nKeys follow `%s`\n", kind.title, kind.prefix)
		for i, t := range kind.types {
			// Types that are one implementation share the table of the last.
			sameKeys := func(later conf.TypeDoc) bool { return len(t.Keys) > 0 && reflect.DeepEqual(later.Keys, t.Keys) }
			if slices.ContainsFunc(kind.types[i+1:], sameKeys) {
				fmt.Fprintf(&text, "\n### %s\n\n%s Class: `%s`.\n", t.Name, t.Help, t.Class)
			} else {
				writeType(&text, t)
			}
		}
	}
	return text.String()
}

func writeType(text *strings.Builder, t conf.TypeDoc) {
	fmt.Fprintf(text, "\n### %s\n\n%s Class: `%s`.\n\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n", t.Name, t.Help, t.Class)
	var others []conf.KeyDoc
	for _, k := range t.Keys {
		if !k.Unused && !k.Refused {
			fmt.Fprintf(text, "| `%s` | %s | %s | %s |\n", k.Name, keyType(k), keyDefault(k), meaning(k))
		} else if last := len(others) - 1; last >= 0 && others[last].Help == k.Help {
			others[last].Name += "`, `" + family(k.Name)
		} else {
			k.Name = family(k.Name)
			others = append(others, k)
		}
	}
	for _, k := range others {
		if k.Refused {
			fmt.Fprintf(text, "| `%s` | | | An error: %s. |\n", k.Name, k.Help)
		} else {
			fmt.Fprintf(text, "| `%s` | | | No effect. %s |\n", k.Name, k.Help)
		}
	}
}

func family(name string) string {
	if strings.HasSuffix(name, ".") {
		return name + "*"
	}
	return name
}

func keyType(k conf.KeyDoc) string {
	switch {
	case len(k.Choices) > 0:
		return "`" + strings.Join(k.Choices, "`, `") + "`"
	case k.Min > math.MinInt && k.Max < math.MaxInt:
		return fmt.Sprintf("%s, %d to %d", k.Type, k.Min, k.Max)
	}
	return k.Type
}

func keyDefault(k conf.KeyDoc) string {
	switch {
	case k.Required:
		return "required"
	case k.Default == "":
		return ""
	}
	return "`" + k.Default + "`"
}

func meaning(k conf.KeyDoc) string {
	if len(k.OldNames) > 0 {
		return fmt.Sprintf("%s Old name: `%s`.", k.Help, strings.Join(k.OldNames, "`, `"))
	}
	return k.Help
}
