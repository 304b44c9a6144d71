package cli

import (
	"fmt"
	"io"
	"log/slog"
)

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

func (f *logFormat) logger(level logLevel, to io.Writer) *slog.Logger {
	if *f == "json" {
		return slog.New(slog.NewJSONHandler(to, &slog.HandlerOptions{Level: level.Level}))
	}
	return level.logger(to)
}
