package cli

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/sluice-agent/sluice/conf"
)

// configFlags are the options that say which config to read, and how.
type configFlags struct {
	name, confDir, workdir string
	files, uris, defines   []string
	zookeeper, provider    string
	// load sets these. firstFile is the absolute path of the first config file.
	firstFile  string
	loadedHost conf.Host
}

func (c *configFlags) add(flags *pflag.FlagSet) {
	flags.StringVarP(&c.name, "name", "n", "", "name of the agent in the config")
	flags.StringArrayVarP(&c.files, "conf-file", "f", nil, "config `file`; later ones override earlier ones")
	flags.StringVarP(&c.confDir, "conf", "c", "", "`folder` to look in first for Hadoop's config")
	flags.StringVar(&c.workdir, "workdir", "", "`folder` that the config's relative paths start from (default: the current one)")
	flags.StringArrayVarP(&c.defines, "define", "D", nil, "a Java system property, as -D`key=value`")

	// flume-ng's other options, so that its command lines work as they are.
	flags.StringArrayVarP(&c.uris, "conf-uri", "u", nil, "")
	flags.StringVarP(&c.zookeeper, "zkConnString", "z", "", "")
	flags.StringVar(&c.provider, "conf-provider", "", "")
	flags.Bool("no-reload-conf", false, "")
	for name, short := range map[string]string{
		"classpath": "C", "plugins-path": "", "poll-interval": "i", "backup-directory": "b",
		"auth-provider": "a", "conf-user": "", "conf-password": "", "zkBasePath": "p",
	} {
		flags.StringArrayP(name, short, nil, "")
	}
	flags.VisitAll(func(f *pflag.Flag) { f.Hidden = f.Usage == "" })
}

// paths returns the config files. As in Flume, URIs take the place of any -f.
func (c *configFlags) paths() ([]string, error) {
	const cure = "save the config in a file and name it with -f"
	if c.zookeeper != "" || c.provider != "" {
		return nil, usageError{errors.New("a config cannot come from ZooKeeper or from a Java class: " + cure)}
	}
	var paths []string
	for _, uri := range c.uris {
		switch u, err := url.Parse(uri); {
		case err != nil || !slices.Contains([]string{"", "file", "classpath"}, u.Scheme):
			return nil, usageError{errors.New("--conf-uri takes only file: and classpath: URIs: " + cure)}
		case u.Scheme == "classpath":
			paths = append(paths, filepath.Join(c.confDir, u.Opaque+u.Host+u.Path))
		default:
			paths = append(paths, u.Opaque+u.Path)
		}
	}
	if len(paths) == 0 {
		paths = c.files
	}
	if len(paths) == 0 {
		return nil, usageError{errors.New("name the config file with -f")}
	}
	return paths, nil
}

func (c *configFlags) host() conf.Host {
	host := conf.Host{ConfDir: c.confDir, Properties: map[string]string{}}
	for _, define := range c.defines {
		key, value, _ := strings.Cut(define, "=")
		host.Properties[key] = value
	}
	return host
}

// load reads the config, and then moves to the working directory. Paths on the
// command line start from where the command was typed; a config file that is
// not there is looked for in the working directory.
func (c *configFlags) load(starting bool) (*conf.File, error) {
	paths, err := c.paths()
	if err != nil {
		return nil, err
	}
	for i, path := range paths {
		if _, err := os.Stat(path); err != nil && c.workdir != "" && !filepath.IsAbs(path) {
			paths[i] = filepath.Join(c.workdir, path)
		}
	}
	if c.firstFile, err = filepath.Abs(paths[0]); err != nil {
		return nil, err
	}
	host := c.host()
	host.Starting = starting
	if host.ConfDir != "" {
		if host.ConfDir, err = filepath.Abs(host.ConfDir); err != nil {
			return nil, err
		}
	}
	c.loadedHost = host
	file, err := conf.Load(paths, host)
	if err != nil || c.workdir == "" {
		return file, err
	}
	if err := os.Chdir(c.workdir); err != nil {
		return nil, fmt.Errorf("--workdir: %w", err)
	}
	return file, nil
}

// countErrors returns how many of the problems stop an agent from starting.
func countErrors(problems []conf.Problem) (n int) {
	for _, p := range problems {
		if p.Severity == conf.Error {
			n++
		}
	}
	return n
}
