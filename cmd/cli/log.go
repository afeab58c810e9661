package cli

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/pflag"
)

type logFlags struct {
	format, level string
}

func (l *logFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&l.format, "log-format", "text", "text or json")
	flags.StringVar(&l.level, "log-level", "", "debug, info, warn or error (default: that of -Dflume.root.logger, else info)")
}

// levels has the names of log4j too.
var levels = map[string]slog.Level{
	"all": slog.LevelDebug, "trace": slog.LevelDebug, "debug": slog.LevelDebug, "info": slog.LevelInfo,
	"warn": slog.LevelWarn, "warning": slog.LevelWarn, "error": slog.LevelError, "fatal": slog.LevelError, "off": slog.LevelError,
}

func (l *logFlags) newLogger(w io.Writer, properties map[string]string) (*slog.Logger, error) {
	flumeLevel, _, _ := strings.Cut(properties["flume.root.logger"], ",")
	level, known := levels[strings.ToLower(strings.TrimSpace(cmp.Or(l.level, flumeLevel)))]
	if !known && l.level != "" {
		return nil, usageError{fmt.Errorf("--log-level is %q; write debug, info, warn or error", l.level)}
	}
	options := &slog.HandlerOptions{Level: level}
	switch strings.ToLower(l.format) {
	case "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	}
	return nil, usageError{fmt.Errorf("--log-format is %q; write text or json", l.format)}
}
