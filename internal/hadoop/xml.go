package hadoop

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxIncludes bounds the files that one site file may pull in.
const maxIncludes = 100

// An element is a configuration, a property, an include or its fallback.
type element struct {
	XMLName   xml.Name
	Name      string    `xml:"name"`
	Value     string    `xml:"value"`
	Final     string    `xml:"final"`
	NameAttr  string    `xml:"name,attr"`
	ValueAttr string    `xml:"value,attr"`
	FinalAttr string    `xml:"final,attr"`
	Href      string    `xml:"href,attr"`
	Children  []element `xml:",any"`
}

func parse(r io.Reader) (element, error) {
	d := xml.NewDecoder(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	d.CharsetReader = func(label string, r io.Reader) (io.Reader, error) {
		if strings.EqualFold(label, "utf-16") {
			return r, nil // already converted, by its byte order mark
		}
		charset, err := htmlindex.Get(label)
		if err != nil {
			return nil, err
		}
		return charset.NewDecoder().Reader(r), nil
	}
	var root element
	switch err := d.Decode(&root); {
	case errors.Is(err, io.EOF):
		return root, nil // an empty file sets nothing
	case err != nil:
		return root, err
	}
	// A property pasted below the last line must not be passed over in silence.
	for {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return root, err
		}
		if start, ok := token.(xml.StartElement); ok {
			line, _ := d.InputPos()
			return root, fmt.Errorf("line %d: <%s> comes after </%s>; move it inside", line, start.Name.Local, root.XMLName.Local)
		}
	}
}

// readFile applies a file. seen holds the files read so far, which is true for
// those that are still being read.
func (c *Config) readFile(file string, seen map[string]bool) error {
	if reading, ok := seen[file]; reading {
		return fmt.Errorf("%s includes itself", file)
	} else if ok {
		return nil
	} else if len(seen) > maxIncludes {
		return fmt.Errorf("more than %d files are included", maxIncludes)
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	seen[file] = true
	root, err := parse(bytes.NewReader(data))
	if err == nil {
		err = c.apply(root, filepath.Dir(file), seen)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	seen[file] = false
	return nil
}

func (c *Config) apply(e element, dir string, seen map[string]bool) error {
	switch e.XMLName.Local {
	case "property":
		key := strings.TrimSpace(cmp.Or(e.Name, e.NameAttr))
		key = cmp.Or(renamed[key], key)
		if value := cmp.Or(e.Value, e.ValueAttr); value != "" && !c.final[key] {
			c.values[key] = value
			c.final[key] = strings.TrimSpace(cmp.Or(e.Final, e.FinalAttr)) == "true"
		}
		return nil
	case "include":
		file := strings.TrimPrefix(e.Href, "file:")
		if !filepath.IsAbs(file) {
			file = filepath.Join(dir, file)
		}
		// The only child that an include can have is its fallback.
		if len(e.Children) == 0 || present(file) {
			return c.readFile(filepath.Clean(file), seen)
		}
	}
	for _, child := range e.Children {
		if err := c.apply(child, dir, seen); err != nil {
			return err
		}
	}
	return nil
}
