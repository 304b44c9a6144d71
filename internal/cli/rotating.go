package cli

import (
	"bytes"
	"log/slog"
	"os"
	"slices"
	"sync"
)

// rotating is a secret in files that may be replaced while the service runs. They
// are read at each use, which no coarse timestamp or swapped link can mislead.
type rotating[T any] struct {
	paths []string
	parse func(contents [][]byte) (T, error)

	mu       sync.Mutex
	value    T
	contents [][]byte // that value came from
	failing  bool
}

func newRotating[T any](parse func([][]byte) (T, error), paths ...string) (*rotating[T], error) {
	r := &rotating[T]{paths: paths, parse: parse}
	_, err := r.read()
	return r, err
}

// current keeps the last good value while the files are missing or half written.
func (r *rotating[T]) current(logger *slog.Logger) T {
	r.mu.Lock()
	defer r.mu.Unlock()
	changed, err := r.read()
	if changed {
		logger.Info("a rotated secret is in use", "files", r.paths)
	} else if err != nil && !r.failing {
		logger.Warn("a rotated secret cannot be used, so the one before it stays", "files", r.paths, "error", err)
	}
	r.failing = err != nil
	return r.value
}

func (r *rotating[T]) read() (changed bool, err error) {
	contents := make([][]byte, len(r.paths))
	for i, path := range r.paths {
		if contents[i], err = os.ReadFile(path); err != nil {
			return false, err
		}
	}
	if slices.EqualFunc(contents, r.contents, bytes.Equal) {
		return false, nil
	}
	value, err := r.parse(contents)
	if err == nil {
		r.value, r.contents = value, contents
	}
	return err == nil, err
}
