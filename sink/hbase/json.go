package hbase

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/conf"
)

const (
	columnsKey = "serializer.columns"
	rowKeyKey  = "serializer.rowKey"
)

// jsonFormat stores the fields of a JSON object in columns.
type jsonFormat struct {
	family  string
	columns []jsonColumn // none for all top-level fields
	key     keyTemplate
}

type jsonColumn struct {
	field     field
	family    string
	qualifier []byte
}

func jsonSerializer(k *serializerKeys, family string) func() format {
	columns := k.text(columnsKey, "", "The fields to store, with commas: `field`, `field=qualifier` or `field=family:qualifier`. Otherwise all top-level ones.")
	key := k.text(rowKeyKey, generatedID, "The row key: text, `{field}`, `%{header}` and `%[id]`, a UUID of the event.")
	return func() format {
		f := &jsonFormat{family: family}
		var err error
		if f.key, err = parseKeyTemplate(key); err != nil {
			k.Errorf(rowKeyKey, "%s: %v", rowKeyKey, err)
		}
		f.setColumns(k.Section, columns)
		var families []string
		for _, c := range f.columns {
			families = append(families, c.family)
		}
		return format{serialize: f.serialize, families: families}
	}
}

func (f *jsonFormat) setColumns(s *conf.Section, list string) {
	for entry := range strings.SplitSeq(list, ",") {
		if entry = strings.TrimSpace(entry); entry == "" {
			continue
		}
		name, column, mapped := strings.Cut(entry, "=")
		if name, column = strings.TrimSpace(name), strings.TrimSpace(column); !mapped {
			column = name
		}
		c := jsonColumn{newField(name), f.family, []byte(column)}
		if family, qualifier, ok := strings.Cut(column, ":"); ok {
			c.family, c.qualifier = strings.TrimSpace(family), []byte(strings.TrimSpace(qualifier))
			checkFamily(s, columnsKey, c.family)
		}
		same := func(other jsonColumn) bool {
			return other.family == c.family && bytes.Equal(other.qualifier, c.qualifier)
		}
		switch {
		case name == "" || len(c.qualifier) == 0 || strings.Contains(column, "=") || !mapped && strings.ContainsAny(name, ": \t"):
			s.Errorf(columnsKey, "%s: %q is not field, field=qualifier or field=family:qualifier; separate these with commas", columnsKey, entry)
		case slices.ContainsFunc(f.columns, same):
			s.Errorf(columnsKey, "%s: two fields go to %s:%s; give each a column of its own", columnsKey, c.family, c.qualifier)
		}
		f.columns = append(f.columns, c)
	}
}

func (f *jsonFormat) serialize(r *draft, b channel.Block, i int) error {
	body := bytes.TrimPrefix(b.Body(i), []byte("\ufeff"))
	// gjson reads on in damaged text, and its own check recurses without a limit.
	if !json.Valid(body) {
		return fmt.Errorf("its body is not JSON: %w", json.Unmarshal(body, new(json.RawMessage)))
	}
	object := gjson.ParseBytes(body)
	if !object.IsObject() {
		return errors.New("its body is JSON, but not an object")
	}
	for _, c := range f.columns {
		if value, ok := text(c.field.in(object)); ok {
			r.add(c.family, c.qualifier, []byte(value))
		}
	}
	if f.columns == nil {
		for name, value := range object.ForEach {
			if value, ok := text(value); ok {
				r.add(f.family, []byte(name.Str), []byte(value))
			}
		}
	}
	return f.key.expand(r, b, i, object)
}

// text returns a string without its quotes and escapes, and anything else as it
// is written, so that no number is rounded. A null counts as absent.
func text(value gjson.Result) (string, bool) {
	if value.Type == gjson.String {
		return value.Str, true
	}
	return value.Raw, value.Type != gjson.Null
}

// A field is a name in which only dots are special: a.b is b inside a or, failing
// that, the member "a.b".
type field struct{ name, nested, flat string }

func newField(name string) field {
	steps := strings.Split(name, ".")
	for i, step := range steps {
		steps[i] = gjson.Escape(step)
	}
	return field{name, strings.Join(steps, "."), gjson.Escape(name)}
}

func (f field) in(object gjson.Result) gjson.Result {
	value := object.Get(f.nested)
	if !value.Exists() && f.flat != f.nested {
		return object.Get(f.flat)
	}
	return value
}
