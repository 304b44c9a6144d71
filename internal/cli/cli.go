// Package cli is the pushka command: flags, configuration files and output.
package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"
)

// Exit codes.
const (
	exitFailure = 1
	exitUsage   = 2
)

// Process is the world that a command runs in.
type Process struct {
	Args           []string // without the program's name
	Environ        []string
	Stdout, Stderr io.Writer
}

// Run runs a command until it is done or ctx ends, and returns the exit code.
func Run(ctx context.Context, p Process) int {
	root := &cobra.Command{
		Use:           "pushka",
		Short:         "Pushka pushes Kafka records to HTTP endpoints",
		Long:          "Pushka pushes Kafka records to HTTP endpoints: in key order, at any concurrency, and with nothing lost.\nTry it with no set-up: pushka dev",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	parsed := false
	for _, command := range []*cobra.Command{devCommand(p), serveCommand(p), pushCommand(p), migrateCommand(p)} {
		run := command.RunE
		command.Flags().SortFlags = false
		command.RunE = func(cmd *cobra.Command, args []string) error {
			parsed = true
			return run(cmd, args)
		}
		root.AddCommand(command)
	}
	root.SetArgs(append([]string{}, p.Args...))
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case !parsed:
		fmt.Fprintf(p.Stderr, "pushka: %v\nSee '%s --help'.\n", err, cmd.CommandPath())
		return exitUsage
	}
	fmt.Fprintln(p.Stderr, "pushka:", err)
	return exitFailure
}

func (p Process) getenv(name string) string {
	value := ""
	for _, variable := range p.Environ {
		if rest, ok := strings.CutPrefix(variable, name+"="); ok {
			value = rest
		}
	}
	return value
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

func (l *logLevel) logger(to io.Writer) *slog.Logger {
	return slog.New(slog.NewTextHandler(to, &slog.HandlerOptions{Level: l.Level}))
}
