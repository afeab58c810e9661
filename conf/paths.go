package conf

import (
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
)

// Path reads a key as a local path, made absolute as by Abs. In the default,
// and only there, a leading ~/ is the user's home.
func (s *Section) Path(name, def, help string, opts ...Option) string {
	return s.pathOrDefault(name, s.String(name, def, help, opts...))
}

// PathList is Path for a list that is separated by commas.
func (s *Section) PathList(name, def, help string, opts ...Option) []string {
	var paths []string
	for text := range strings.SplitSeq(s.String(name, def, help, opts...), ",") {
		if path := s.pathOrDefault(name, strings.TrimSpace(text)); path != "" && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	if len(paths) == 0 && s.Has(name) {
		s.Errorf(name, "%s names no path; give at least one, or remove the key", name)
	}
	return paths
}

func (s *Section) pathOrDefault(name, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok && !s.Has(name) {
		home := s.Host.Home()
		if home == "" {
			s.HostErrorf(name, "the default of %s is in the home folder, and this user has none; set %s", name, name)
		}
		path = filepath.Join(home, rest)
	}
	return s.Abs(name, path)
}

// Home returns the user's home folder: -Duser.home, else $HOME, else that of
// the account, as a system service may have no $HOME. It is "" if there is none.
func (h Host) Home() string {
	if home := h.Properties["user.home"]; home != "" {
		return home
	}
	if home, err := os.UserHomeDir(); err == nil {
		return home
	}
	if account, err := user.Current(); err == nil {
		return account.HomeDir
	}
	return ""
}
