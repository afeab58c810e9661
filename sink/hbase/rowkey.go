package hbase

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice-agent/sluice/channel"
)

const generatedID = "%[id]"

// A keyTemplate makes the row key of a JSON event.
type keyTemplate []keyPart

// A keyPart has one of its fields set.
type keyPart struct {
	text, header string
	field        field
	id           bool
}

var keyToken = regexp.MustCompile(`^(?:%\[id\]|%?\{\s*([^{}\s][^{}]*?)\s*\}|%%|[^%{}]+)`)

func parseKeyTemplate(template string) (keyTemplate, error) {
	var parts keyTemplate
	varies := false
	for rest := template; rest != ""; {
		m := keyToken.FindStringSubmatch(rest)
		if m == nil {
			return nil, fmt.Errorf("%.20q does not start with {field}, %%{header}, %%[id] or, for a percent sign, %%%%", rest)
		}
		var part keyPart
		switch token, name := m[0], m[1]; {
		case token == generatedID:
			part.id = true
		case name == "":
			part.text = strings.Replace(token, "%%", "%", 1)
		case token[0] == '%':
			part.header = name
		default:
			part.field = newField(name)
		}
		parts, rest, varies = append(parts, part), rest[len(m[0]):], varies || part.text == ""
	}
	if !varies {
		return nil, errors.New("all events would overwrite one row; write a field in braces, as {name}, or add %[id]")
	}
	return parts, nil
}

func (t keyTemplate) expand(r *draft, b channel.Block, i int, object gjson.Result) error {
	for _, part := range t {
		var ok bool
		value := part.text
		switch {
		case part.id:
			r.key = r.ids.appendUUID(r.key, b.Received, b.First+uint64(i))
		case part.header != "":
			if value, ok = b.Header(i, part.header); !ok {
				return fmt.Errorf("it lacks the header %s, which %s needs", part.header, rowKeyKey)
			}
		case part.field.name != "":
			if value, ok = text(part.field.in(object)); !ok {
				return fmt.Errorf("it lacks the field %s, which %s needs", part.field.name, rowKeyKey)
			}
		}
		r.key = append(r.key, value...)
	}
	return nil
}
