package cli

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sluice-agent/sluice/conf"
)

// systemStateDir is where systemd's StateDirectory=sluice/<agent> leads.
const systemStateDir = "/var/lib/sluice"

// agentHomes returns the folders that may hold the state directories of agents
// with this name, the one to use first.
func agentHomes(host conf.Host, name string) []string {
	name = url.PathEscape(name)
	system := filepath.Join(systemStateDir, name)
	if xdg := os.Getenv("XDG_STATE_HOME"); xdg != "" {
		return []string{filepath.Join(xdg, "sluice", name), system}
	}
	own := filepath.Join(host.Home(), ".local", "state", "sluice", name)
	if unix.Access(system, unix.W_OK) == nil {
		return []string{system, own}
	}
	return []string{own, system}
}

// defaultStateDir depends on the config's path too, as a host often runs several
// agents that are all called a1.
func defaultStateDir(host conf.Host, name, configFile string) string {
	if real, err := filepath.EvalSymlinks(filepath.Dir(configFile)); err == nil {
		configFile = filepath.Join(real, filepath.Base(configFile))
	}
	sum := sha256.Sum256([]byte(configFile))
	return filepath.Join(agentHomes(host, name)[0], fmt.Sprintf("%.64s-%x", filepath.Base(configFile), sum[:4]))
}

// stateDirs returns the default state directories of all agents with this name.
func stateDirs(name string) ([]string, error) {
	var dirs []string
	for _, home := range agentHomes(conf.Host{}, name) {
		entries, err := os.ReadDir(home)
		if err != nil && !os.IsNotExist(err) {
			return nil, err
		}
		for _, entry := range entries {
			if dir := filepath.Join(home, entry.Name()); entry.IsDir() {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs, nil
}
