package hadoop

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// LoadHBase reads the first hbase-site.xml on the class path that Flume's
// launcher would build: in confDir, in Hadoop's folder, then in HBase's. It lays
// properties over it. confDir may be empty, and finding no file is not an error.
func LoadHBase(confDir string, properties map[string]string) (*Config, error) {
	c := &Config{values: map[string]string{}, final: map[string]bool{}}
	c.Searched = slices.DeleteFunc(slices.Concat([]string{confDir}, installationDirs(), hbaseDirs()),
		func(dir string) bool { return dir == "" })
	for _, dir := range c.Searched {
		if file := filepath.Join(dir, "hbase-site.xml"); present(file) {
			if err := c.readFile(file, map[string]bool{}); err != nil {
				return nil, fmt.Errorf("reading the HBase configuration: %w", err)
			}
			c.Files = []string{file}
			break
		}
	}
	maps.Copy(c.values, properties)
	return c, nil
}

// hbaseDirs lists where the hbase command would take its configuration from.
func hbaseDirs() []string {
	if dir := os.Getenv("HBASE_CONF_DIR"); dir != "" {
		return []string{dir}
	}
	var dirs []string
	if home := os.Getenv("HBASE_HOME"); home != "" {
		dirs = append(dirs, filepath.Join(home, "conf"))
	} else if command, err := exec.LookPath("hbase"); err == nil {
		if command, err = filepath.EvalSymlinks(command); err == nil {
			dirs = append(dirs, filepath.Join(command, "..", "..", "conf"))
		}
	}
	return append(dirs, "/etc/hbase/conf")
}
