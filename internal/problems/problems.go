// Package problems keeps what is wrong with a source right now.
package problems

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// Set holds problems by subject. Each is logged when it
// begins and when it ends, not while it lasts.
type Set struct {
	logger  *slog.Logger
	mu      sync.Mutex
	current map[string]problem
}

type problem struct {
	text string
	seen time.Time
}

// New returns an empty set.
func New(logger *slog.Logger) *Set { return &Set{logger: logger, current: map[string]problem{}} }

// Report sets a subject's problem, or ends it if err is nil.
func (p *Set) Report(subject string, err error) {
	if errors.Is(err, context.Canceled) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	before, known := p.current[subject]
	switch {
	case err != nil:
		if !known {
			p.logger.Warn(err.Error())
		}
		p.current[subject] = problem{err.Error(), time.Now()}
	case known:
		p.end(subject, before)
	}
}

// Expire ends the problems under a prefix that were last reported before a time.
func (p *Set) Expire(prefix string, before time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for subject, problem := range p.current {
		if strings.HasPrefix(subject, prefix) && problem.seen.Before(before) {
			p.end(subject, problem)
		}
	}
}

func (p *Set) end(subject string, was problem) {
	p.logger.Info("no longer a problem", "was", was.text)
	delete(p.current, subject)
}

// List returns the problems, in the order of their subjects.
func (p *Set) List() (texts []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, subject := range slices.Sorted(maps.Keys(p.current)) {
		texts = append(texts, p.current[subject].text)
	}
	return texts
}
