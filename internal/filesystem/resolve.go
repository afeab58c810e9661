package filesystem

import (
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/sluice-agent/sluice/internal/hadoop"
)

// ErrNoDefaultFS means that a path needs fs.defaultFS, and none was found.
var ErrNoDefaultFS = errors.New("no fs.defaultFS was found")

// urlParts matches any text. Package url would take % escapes for its own.
var urlParts = regexp.MustCompile(`(?s)^(?:([A-Za-z][A-Za-z0-9+.-]*):(?://([^/]*))?)?(.*)$`)

func splitURL(url string) (scheme, authority, rest string) {
	m := urlParts.FindStringSubmatch(url)
	return strings.ToLower(m[1]), m[2], m[3]
}

// Resolve splits a configured path, which may hold % escapes, into a root for
// Open and an absolute path that still holds them. user is as in Options. It
// opens no connection.
func Resolve(url string, c *hadoop.Config, user string) (root, abs string, err error) {
	scheme, authority, name := splitURL(url)
	switch {
	case url == "":
		return "", "", errors.New("the path is empty; write hdfs://host:port/folder or file:///folder")
	case strings.Contains(name, "://"), scheme != "" && authority == "" && !path.IsAbs(name):
		return "", "", fmt.Errorf("%s is not a valid URL; write hdfs://host:port/folder or file:///folder, without quotes", url)
	case scheme == "" || scheme == "hdfs" && authority == "":
		defaultScheme, defaultAuthority, _ := splitURL(c.DefaultFS())
		switch {
		case defaultScheme == "hdfs" && defaultAuthority != "", defaultScheme == "file" && scheme == "":
			scheme, authority = defaultScheme, defaultAuthority
		case c.DefaultFS() == "" && !path.IsAbs(name):
			scheme = "file"
		case c.DefaultFS() == "" || defaultScheme == "file":
			return "", "", noDefaultFS(url, name, c)
		default:
			return "", "", fmt.Errorf("%s follows fs.defaultFS, and %w", url, unsupported(c.DefaultFS()))
		}
	case name == "":
		name = "/"
	}
	switch scheme {
	case "file":
		root = localRoot
		abs, err = resolveLocal(authority, name)
	case "hdfs":
		root = hdfsScheme + authority
		abs, err = resolveHDFS(authority, name, c, user)
	default:
		return "", "", unsupported(url)
	}
	if err != nil {
		return "", "", fmt.Errorf("%s: %w", url, err)
	}
	return root, abs, nil
}

func noDefaultFS(url, name string, c *hadoop.Config) error {
	var where string
	if c != nil && len(c.Searched) > 0 {
		where = " for it in " + strings.Join(c.Searched, ", ")
	}
	return fmt.Errorf("%s does not say which file system it is on, and %w%s. For HDFS, write hdfs://host:port%s, "+
		"or set HADOOP_CONF_DIR or -Dfs.defaultFS=hdfs://host:port; for the local disk, write file://%[4]s",
		url, ErrNoDefaultFS, where, name)
}

func resolveLocal(authority, name string) (string, error) {
	if authority != "" {
		return "", fmt.Errorf("a local path takes three slashes; write file:///%s%s", authority, name)
	}
	if path.IsAbs(name) {
		return path.Clean(name), nil
	}
	dir, err := os.Getwd()
	return path.Join(literal(dir), name), err
}

func resolveHDFS(authority, name string, c *hadoop.Config, user string) (string, error) {
	if _, err := c.NameNodes(authority); err != nil {
		return "", err
	}
	if strings.Contains(name, ":") {
		return "", errors.New("HDFS allows no colon in a name; use another character, such as -")
	}
	if path.IsAbs(name) {
		return path.Clean(name), nil
	}
	user, err := hadoop.User(user)
	return path.Join("/user", literal(user), name), err
}

// literal keeps text from being read as escapes.
func literal(text string) string {
	return strings.ReplaceAll(text, "%", "%%")
}
