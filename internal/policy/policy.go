// Package policy is what the operator of a service lets its callers subscribe to.
package policy

import (
	"fmt"
	"path"
	"slices"

	"github.com/pushka/pushka/internal/kafka"
	"github.com/pushka/pushka/internal/store"
	"github.com/pushka/pushka/internal/webhook"
	"github.com/pushka/pushka/source"
)

// Policy holds for stored subscriptions as it does for new ones. In its zero
// value, only the destinations that are always refused are.
type Policy struct {
	Destinations   webhook.Destinations
	Topics         []string // names, in which * stands for any characters
	MaxConcurrency int
}

// Connect returns the endpoint of a resolved subscription, or why it is not allowed. It does no I/O.
func (p Policy) Connect(entry store.Entry) (*webhook.Endpoint, error) {
	const notAllowed = "%.250q is not among the service's --allow-topic; choose one that is, or have it added"
	spec := entry.Spec
	for i, t := range spec.Topics {
		if t.Name != "" && p.Excludes(t.Name) {
			return nil, source.Invalid(fmt.Sprintf("topics[%d]", i), notAllowed, t.Name)
		}
	}
	if dead := spec.DeadLetter.Topic; dead != "" && dead != kafka.DeadLetterTopic(entry.Name) && p.Excludes(dead) {
		return nil, source.Invalid("deadLetter.topic", notAllowed, dead)
	}
	// A caller in another dialect has no such field to lower, so the service caps that one instead.
	if p.MaxConcurrency > 0 && int(spec.Concurrency) > p.MaxConcurrency && entry.Dialect == nil {
		return nil, source.Invalid("concurrency", "%d is over the service's --max-concurrency; give at most %d", spec.Concurrency, p.MaxConcurrency)
	}
	return p.Destinations.New(spec, entry.Dialect)
}

// Excludes reports whether a topic is outside the allowed ones.
func (p Policy) Excludes(topic string) bool {
	return len(p.Topics) > 0 && !slices.ContainsFunc(p.Topics, func(allowed string) bool {
		matches, _ := path.Match(allowed, topic) // a malformed pattern allows nothing
		return matches
	})
}
