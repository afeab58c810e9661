package hbase

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/internal/javaregex"
)

const (
	regexKey    = "serializer.regex"
	namesKey    = "serializer.colNames"
	keyIndexKey = "serializer.rowKeyIndex"
	charsetKey  = "serializer.charset"
	wholeBody   = "(.*)"
)

// regexFormat stores each group of a pattern in a column.
type regexFormat struct {
	family   string
	pattern  *javaregex.Regexp // nil for wholeBody
	columns  [][]byte
	keyGroup int // the index in columns of the row key, or negative
	headers  bool
	charset  encoding.Encoding // nil for UTF-8
}

func regexSerializer(k *serializerKeys, family string) func() format {
	f := &regexFormat{family: family}
	pattern := k.text(regexKey, wholeBody, "A Java pattern for the whole body, in which `.` matches line ends too. An event that does not match is set aside.")
	ignoreCase := k.flag("serializer.regexIgnoreCase", "Ignore the case of ASCII letters.")
	names := k.text(namesKey, "payload", "A column for each group, with commas.")
	f.keyGroup = k.Int(keyIndexKey, -1, k.declare(keyIndexKey, "Place, from 0, of the name `ROW_KEY`, whose group is the row key. With -1, keys are generated."))
	f.headers = k.flag("serializer.depositHeaders", "Also store each header in a column of its name.")
	charset := k.text(charsetKey, "UTF-8", "Charset of the body, the columns' names and the headers. Groups are stored as UTF-8.")
	return func() format {
		f.setCharset(k.Section, charset)
		f.setColumns(k.Section, names)
		f.setPattern(k.Section, pattern, ignoreCase)
		return format{serialize: f.serialize}
	}
}

func (f *regexFormat) setCharset(s *conf.Section, name string) {
	// Java goes by IANA's names, some of which browsers give another meaning.
	charset, err := ianaindex.IANA.Encoding(name)
	if charset == nil {
		charset, err = htmlindex.Get(name)
	}
	switch {
	case err != nil || charset == encoding.Replacement:
		s.Errorf(charsetKey, "%s: %q is not a known charset; use a name such as UTF-8, GBK or ISO-8859-1", charsetKey, name)
	case charset != unicode.UTF8:
		f.charset = charset
	}
}

func (f *regexFormat) setColumns(s *conf.Section, list string) {
	const rowKey = "ROW_KEY"
	names := strings.Split(strings.TrimRight(list, ","), ",")
	for i, name := range names {
		switch {
		case name != strings.TrimSpace(name):
			s.Warnf(namesKey, "%s: as in Flume, the blanks in %q are part of the column's name; remove them unless the table has such names", namesKey, name)
		case strings.EqualFold(name, rowKey) && f.keyGroup < 0:
			s.Warnf(namesKey, "%s is stored as a column; to make it the row key, set %s = %d", name, keyIndexKey, i)
		case slices.Index(names, name) < i:
			s.Warnf(namesKey, "%s names %q twice, so only the later group is kept; rename one", namesKey, name)
		}
		f.columns = append(f.columns, f.encode(name))
	}
	if f.keyGroup >= len(names) || f.keyGroup >= 0 && !strings.EqualFold(names[f.keyGroup], rowKey) {
		s.Errorf(keyIndexKey, "%s is %d, so the name at that place in %s, counted from 0, must be %s", keyIndexKey, f.keyGroup, namesKey, rowKey)
	} else if f.keyGroup == 0 && len(names) == 1 && !f.headers {
		s.Errorf(namesKey, "%s has only the row key, and HBase takes no row without a column; add a group and its name", namesKey)
	}
}

func (f *regexFormat) setPattern(s *conf.Section, pattern string, ignoreCase bool) {
	groups := 1
	if pattern != wholeBody {
		flags := "(?s)"
		if ignoreCase {
			flags = "(?si)"
		}
		var err error
		if f.pattern, err = javaregex.CompileFull(flags + pattern); err != nil {
			s.Errorf(regexKey, "%s: %v", regexKey, err)
			return
		}
		groups = f.pattern.Groups()
	}
	if groups != len(f.columns) {
		s.Errorf(namesKey, "the groups in %s (%d) and the names in %s (%d) differ in number, so no event could be stored; "+
			"give each group a name, or write (?:...) for one that is not to be kept", regexKey, groups, namesKey, len(f.columns))
	}
}

var errNoMatch = errors.New("its body does not match " + regexKey)

func (f *regexFormat) serialize(r *draft, b channel.Block, i int) (err error) {
	body := b.Body(i)
	if f.charset != nil {
		if body, err = f.charset.NewDecoder().Bytes(body); err != nil {
			return err
		}
	}
	bounds := []int{0, len(body), 0, len(body)}
	if f.pattern != nil {
		if bounds, err = f.pattern.Submatch(body); err != nil {
			return err
		} else if bounds == nil {
			return errNoMatch
		}
	}
	if f.keyGroup < 0 {
		r.key = r.ids.appendTimed(r.key, b.Received, b.First+uint64(i))
	}
	for group, column := range f.columns {
		switch from, to := bounds[2*group+2], bounds[2*group+3]; {
		case from < 0: // the group took no part in the match
		case group == f.keyGroup:
			r.key = append(r.key, body[from:to]...)
		default:
			r.add(f.family, column, body[from:to])
		}
	}
	if f.headers {
		for _, h := range b.AppendHeaders(nil, i) {
			r.add(f.family, f.encode(h.Name), f.encode(h.Value))
		}
	}
	return nil
}

func (f *regexFormat) encode(text string) []byte {
	if f.charset == nil {
		return []byte(text)
	}
	encoded, _ := encoding.ReplaceUnsupported(f.charset.NewEncoder()).Bytes([]byte(text)) // it replaces what would fail
	return encoded
}
