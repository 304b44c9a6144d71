package cli

import (
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/pflag"
)

// logFlags say what is logged, and how.
type logFlags struct {
	level  logLevel
	format logFormat
}

func (f *logFlags) register(flags *pflag.FlagSet) {
	flags.Var(&f.level, "log-level", "debug, info, warn, error or off")
	flags.Var(&f.format, "log-format", "text (the default) or json")
}

func (f *logFlags) logger(to io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: f.level.Level}
	if f.format == "json" {
		return slog.New(slog.NewJSONHandler(to, options))
	}
	return slog.New(slog.NewTextHandler(to, options))
}

// logLevel is a flag that takes slog's levels and Spring's.
type logLevel struct{ slog.Level }

var logLevels = map[string]slog.Level{
	"all": slog.LevelDebug, "trace": slog.LevelDebug, "debug": slog.LevelDebug, "info": slog.LevelInfo,
	"warn": slog.LevelWarn, "error": slog.LevelError, "fatal": slog.LevelError, "off": slog.LevelError + 1, "false": slog.LevelError + 1,
}

func (l *logLevel) Type() string { return "level" }

func (l *logLevel) Set(name string) error {
	level, known := logLevels[strings.ToLower(name)]
	if !known {
		return fmt.Errorf("%q is not debug, info, warn, error or off", name)
	}
	l.Level = level
	return nil
}

// logFormat is a flag. Its zero value is text.
type logFormat string

func (f *logFormat) Type() string   { return "format" }
func (f *logFormat) String() string { return string(*f) }

func (f *logFormat) Set(name string) error {
	if name != "text" && name != "json" {
		return fmt.Errorf("%q is not text or json", name)
	}
	*f = logFormat(name)
	return nil
}
