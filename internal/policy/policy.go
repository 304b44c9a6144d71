// Package policy is what the operator of a service lets its callers subscribe to.
package policy

import (
	"fmt"
	"path"
	"slices"

	"github.com/pushka/pushka/internal/refuse"
	"github.com/pushka/pushka/internal/store"
	"github.com/pushka/pushka/internal/subscription"
	"github.com/pushka/pushka/internal/webhook"
)

// Policy holds for stored subscriptions as it does for new ones. In its zero
// value, only the destinations that are always refused are.
type Policy struct {
	Destinations   webhook.Destinations
	Topics         []string // names, in which * stands for any characters
	MaxConcurrency int
}

// Check says why a resolved subscription is not allowed, apart from its Destinations.
func (p Policy) Check(entry store.Entry, on subscription.Broker) error {
	const notAllowed = "%.250q is not among the service's --allow-topic; choose one that is, or have it added"
	spec := entry.Spec
	for i, t := range spec.Topics {
		if t.Name != "" && p.Excludes(t.Name) {
			return refuse.Field(fmt.Sprintf("topics[%d]", i), notAllowed, t.Name)
		}
	}
	if dead := spec.DeadLetter.Topic; dead != "" && dead != on.DeadLetterTopic(entry.Name) && p.Excludes(dead) {
		return refuse.Field("deadLetter.topic", notAllowed, dead)
	}
	if spec.Reply != nil && p.Excludes(spec.Reply.Topic) {
		return refuse.Field("reply.topic", notAllowed, spec.Reply.Topic)
	}
	// A caller in another dialect has no such field to lower, so the service caps that one instead.
	if p.MaxConcurrency > 0 && int(spec.Concurrency) > p.MaxConcurrency && entry.Dialect == nil {
		return refuse.Field("concurrency", "%d is over the service's --max-concurrency; give at most %d", spec.Concurrency, p.MaxConcurrency)
	}
	return nil
}

// Excludes reports whether a topic is outside the allowed ones.
func (p Policy) Excludes(topic string) bool {
	return len(p.Topics) > 0 && !slices.ContainsFunc(p.Topics, func(allowed string) bool {
		matches, _ := path.Match(allowed, topic) // a malformed pattern allows nothing
		return matches
	})
}
