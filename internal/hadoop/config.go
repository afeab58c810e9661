// Package hadoop finds and reads the client's side of a Hadoop configuration.
package hadoop

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

// distributionDir is where Hadoop's Linux packages keep the configuration.
const distributionDir = "/etc/hadoop/conf"

var siteFiles = []string{"core-site.xml", "hdfs-site.xml"}

// renamed maps the old keys that are still in use to their present names.
var renamed = map[string]string{"fs.default.name": "fs.defaultFS", "dfs.block.size": "dfs.blocksize"}

// A Config is a set of Hadoop properties. A nil Config is an empty one.
type Config struct {
	// Searched are the folders that were looked in, and Files the site files
	// found there.
	Searched, Files []string

	values map[string]string
	final  map[string]bool
}

// Load reads core-site.xml and hdfs-site.xml, each from confDir if it is there
// and otherwise from the Hadoop installation, and lays properties over them.
// confDir may be empty, and finding no file is not an error.
func Load(confDir string, properties map[string]string) (*Config, error) {
	c := &Config{values: map[string]string{}, final: map[string]bool{}}
	if confDir != "" {
		c.Searched = append(c.Searched, confDir)
	}
	// Files of two installations are never mixed.
	for _, dir := range installationDirs() {
		c.Searched = append(c.Searched, dir)
		if present(filepath.Join(dir, siteFiles[0])) || present(filepath.Join(dir, siteFiles[1])) {
			break
		}
	}
	for _, name := range siteFiles {
		for _, dir := range c.Searched {
			if file := filepath.Join(dir, name); present(file) {
				if err := c.readFile(file, map[string]bool{}); err != nil {
					return nil, fmt.Errorf("reading the Hadoop configuration: %w", err)
				}
				c.Files = append(c.Files, file)
				break
			}
		}
	}
	for old, key := range renamed {
		if value, ok := properties[old]; ok {
			c.values[key] = value
		}
	}
	for key, value := range properties {
		c.values[key] = value
	}
	return c, nil
}

// installationDirs lists where the hadoop command would take its configuration from.
func installationDirs() []string {
	if dir := os.Getenv("HADOOP_CONF_DIR"); dir != "" {
		return []string{dir}
	}
	var dirs []string
	if home := os.Getenv("HADOOP_HOME"); home != "" {
		dirs = append(dirs, filepath.Join(home, "etc", "hadoop"), filepath.Join(home, "conf"))
	} else if command, err := exec.LookPath("hadoop"); err == nil {
		if command, err = filepath.EvalSymlinks(command); err == nil {
			dirs = append(dirs, filepath.Join(command, "..", "..", "etc", "hadoop"))
		}
	}
	return append(dirs, distributionDir)
}

// present counts a file that may not be looked at as there, so that it is
// reported instead of being passed over.
func present(file string) bool {
	_, err := os.Stat(file)
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
}

var variable = regexp.MustCompile(`\$\{[^}$ ]+\}`)

// maxExpansions is Hadoop's own limit, which ends circular references.
const maxExpansions = 20

// Get returns a property, expanded and trimmed, or "" if it is not set. As in
// Hadoop, expansion stops at the first ${name} that has no value.
func (c *Config) Get(key string) string {
	if c == nil {
		return ""
	}
	value := c.values[key]
	for range maxExpansions {
		m := variable.FindStringIndex(value)
		if m == nil {
			break
		}
		text, ok := c.lookup(value[m[0]+2 : m[1]-1])
		if !ok {
			break
		}
		value = value[:m[0]] + strings.TrimSpace(text) + value[m[1]:]
	}
	return strings.TrimSpace(value)
}

func (c *Config) lookup(name string) (string, bool) {
	if env, ok := strings.CutPrefix(name, "env."); ok {
		// NAME-x stands in for an unset variable, NAME:-x also for an empty one.
		env, fallback, hasFallback := strings.Cut(env, "-")
		env, orEmpty := strings.CutSuffix(env, ":")
		value, set := os.LookupEnv(env)
		if hasFallback && (!set || orEmpty && value == "") {
			return fallback, true
		}
		return value, set
	}
	value, ok := c.values[name]
	if !ok && name == "user.name" {
		value, err := osUser()
		return value, err == nil
	}
	return value, ok
}

// User returns the name to act under: name itself, or if that is empty
// HADOOP_USER_NAME, or else the user that runs the process.
func User(name string) (string, error) {
	if name == "" {
		name = os.Getenv("HADOOP_USER_NAME")
	}
	if name != "" {
		return name, nil
	}
	return osUser()
}

func osUser() (string, error) {
	u, err := user.Current()
	if err != nil {
		return "", fmt.Errorf("the user that runs the agent has no name to give to HDFS; set HADOOP_USER_NAME: %w", err)
	}
	return u.Username, nil
}
