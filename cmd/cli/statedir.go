package cli

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sluice-agent/sluice/agent"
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
	sum := sha256.Sum256([]byte(configFile))
	return filepath.Join(agentHomes(host, name)[0], fmt.Sprintf("%.64s-%x", filepath.Base(configFile), sum[:4]))
}

// warnOfOtherStateDirs is for an agent's first start in dir, which may be only
// because its config has moved.
func warnOfOtherStateDirs(log *slog.Logger, dir string) {
	if _, err := os.Stat(dir); err == nil {
		return
	}
	siblings, _ := os.ReadDir(filepath.Dir(dir)) // there may be none
	for _, sibling := range siblings {
		if other := filepath.Join(filepath.Dir(dir), sibling.Name()); sibling.IsDir() && agent.LeftState(other) {
			log.Warn("a stopped agent of this name has left state; if it is this one, with its config moved, start it with --state-dir", "state_dir", other)
		}
	}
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
