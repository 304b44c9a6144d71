package service

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/pushka/pushka"
	"github.com/pushka/pushka/internal/jsonio"
	"github.com/pushka/pushka/internal/store"
	"github.com/pushka/pushka/internal/subscription"
	"github.com/pushka/pushka/source"
)

// ErrExists is Create's error for a name that is taken.
var ErrExists = fmt.Errorf("%w: the subscription exists", source.ErrConflict)

// Put creates or replaces a subscription, kept in home. When it returns, the
// start position is committed and the subscription stored; after an error, the
// one before runs on unchanged. It returns the spec with its defaults.
func (s *Service) Put(ctx context.Context, home store.Store, entry store.Entry) (spec subscription.Spec, created bool, err error) {
	err = s.edit(ctx, entry.Name, func(ctx context.Context) error {
		old, _ := s.runner(entry.Name)
		if created = old == nil; !created && old.home != home {
			return fmt.Errorf("%w: %q was made through another API; change it there, or delete it", source.ErrConflict, entry.Name)
		}
		spec, err = s.replace(ctx, old, home, entry)
		return err
	})
	return spec, created, err
}

// Create is Put for a name that must be new.
func (s *Service) Create(ctx context.Context, home store.Store, entry store.Entry) error {
	return s.edit(ctx, entry.Name, func(ctx context.Context) error {
		if old, _ := s.runner(entry.Name); old != nil {
			return ErrExists
		}
		_, err := s.replace(ctx, nil, home, entry)
		return err
	})
}

// replace does all that can fail before it touches old, which may be nil.
func (s *Service) replace(ctx context.Context, old *runner, home store.Store, entry store.Entry) (subscription.Spec, error) {
	if old != nil {
		entry.Spec, entry.State = entry.Spec.WithSecretsOf(old.spec), old.stored().State
	}
	next, err := s.newRunner(home, entry)
	if err != nil || old != nil && sameSpec(old.spec, next.spec) {
		return next.spec, err
	}
	if old != nil && (old.spec.Broker != next.spec.Broker || old.spec.Group != next.spec.Group) {
		next.state = store.State{Paused: next.state.Paused}
	}
	if old != nil && old.spec.DeadLetter != next.spec.DeadLetter {
		next.state.Redrives = nil
	}
	if next.state.Started {
		// A topic that the old version was still waiting for keeps its claim to be
		// read from the beginning, whatever the new start is.
		if err := next.prepare(ctx, pushka.Earliest, keptTopics(old.spec, next.spec)); err != nil {
			return next.spec, err
		}
	}
	if err := next.prepare(ctx, next.spec.Start, next.spec.Topics); err != nil {
		return next.spec, err
	}
	if err := next.update(func(state *store.State) { state.Started = true }); err != nil {
		return next.spec, err
	}
	if old != nil {
		old.stop()
	}
	s.mu.Lock()
	s.running[entry.Name] = next
	s.mu.Unlock()
	next.start()
	next.logger.Info("subscribed", "url", subscription.RedactURL(next.spec.URL))
	return next.spec, nil
}

func sameSpec(a, b subscription.Spec) bool {
	first, err := jsonio.Encode(a)
	second, _ := jsonio.Encode(b)
	return err == nil && bytes.Equal(first, second)
}

func keptTopics(old, next subscription.Spec) []subscription.Topic {
	return slices.DeleteFunc(slices.Clone(next.Topics), func(t subscription.Topic) bool {
		return !slices.ContainsFunc(old.Topics, func(o subscription.Topic) bool {
			return o.Name == t.Name && o.Pattern == t.Pattern && slices.Equal(o.Partitions, t.Partitions)
		})
	})
}

// Delete drains a subscription and forgets it. Its offsets and dead letters stay in Kafka.
func (s *Service) Delete(ctx context.Context, name string) error {
	return s.editRunner(ctx, name, func(_ context.Context, r *runner) error {
		if err := r.home.Delete(name); err != nil {
			return fmt.Errorf("%w: %w", ErrStorage, err)
		}
		r.stop()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.running, name)
		r.logger.Info("unsubscribed")
		return nil
	})
}

func (s *Service) editRunner(ctx context.Context, name string, change func(context.Context, *runner) error) error {
	return s.edit(ctx, name, func(ctx context.Context) error {
		r, err := s.runner(name)
		if err != nil {
			return err
		}
		return change(ctx, r)
	})
}
