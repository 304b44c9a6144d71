package service

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/pushka/pushka"
	"github.com/pushka/pushka/internal/store"
	"github.com/pushka/pushka/internal/subscription"
	"github.com/pushka/pushka/internal/webhook"
)

const retryInterval = time.Second

// runner runs one version of a subscription.
type runner struct {
	service *Service
	home    store.Store
	name    string
	spec    subscription.Spec
	dialect webhook.Dialect
	logger  *slog.Logger

	// These are nil if the stored subscription cannot run.
	broker   *broker
	endpoint *webhook.Endpoint
	consumer *pushka.Consumer

	ctx      context.Context
	cancel   context.CancelFunc
	done     chan struct{}
	redrives chan struct{} // a redrive was ordered

	mu       sync.Mutex
	state    store.State // changed only within Service.edit
	problem  error       // why it does not run
	redriver *pushka.Consumer
}

// newRunner checks an entry and does no I/O. Even with an error it returns a
// runner, which can be listed and stopped.
func (s *Service) newRunner(home store.Store, entry store.Entry) (r *runner, err error) {
	r = &runner{
		service: s, home: home, name: entry.Name, spec: entry.Spec, dialect: entry.Dialect, state: entry.State,
		logger: s.cfg.Logger.With("subscription", entry.Name), done: make(chan struct{}), redrives: make(chan struct{}, 1),
	}
	if r.broker, err = s.broker(r.spec.Broker); err != nil {
		return r, err
	}
	if r.spec, err = r.spec.Resolve(r.name, r.broker.Broker); err != nil {
		return r, err
	}
	if r.endpoint, err = webhook.New(r.spec, r.dialect); err != nil {
		return r, err
	}
	r.consumer, err = pushka.New(r.config(pushka.Prepared, r.spec.Topics), r.endpoint.Handle)
	return r, err
}

func (r *runner) config(start pushka.Position, topics []subscription.Topic) pushka.Config {
	spec := r.spec
	spec.Start, spec.Topics = start, topics
	cfg := spec.Config(r.broker.Broker, r.logger)
	cfg.Budget = r.service.budget
	cfg.Exclude = func(topic string) bool { return r.service.isDeadLetterTopic(spec.Broker, topic) }
	return cfg
}

func (r *runner) prepare(ctx context.Context, start pushka.Position, topics []subscription.Topic) error {
	if len(topics) == 0 {
		return nil
	}
	return pushka.Prepare(ctx, r.config(start, topics))
}

func (r *runner) start() {
	r.ctx, r.cancel = context.WithCancel(r.service.ctx)
	r.service.goroutines.Go(func() {
		defer close(r.done)
		if r.consumer == nil {
			return
		}
		defer r.endpoint.Close()
		if !r.stored().Started && !r.insist(r.fixStart) {
			return
		}
		r.applyPause()
		var redriving sync.WaitGroup
		defer redriving.Wait()
		redriving.Go(r.keepRedriving)
		if err := r.consumer.Run(r.ctx); err != nil {
			r.fail(err)
		}
	})
}

// stop drains, and returns when nothing of the runner is left.
func (r *runner) stop() {
	r.cancel()
	<-r.done
}

// fixStart is for a subscription that came into its store from outside.
func (r *runner) fixStart() error {
	if err := r.prepare(r.ctx, r.spec.Start, r.spec.Topics); err != nil {
		return err
	}
	return r.updateInTurn(func(state *store.State) { state.Started = true })
}

// insist repeats try until it succeeds or the runner is stopped, and reports which.
func (r *runner) insist(try func() error) bool {
	for r.ctx.Err() == nil {
		err := try()
		if r.ctx.Err() != nil {
			break
		}
		if r.fail(err); err == nil {
			return true
		}
		select {
		case <-time.After(retryInterval):
		case <-r.ctx.Done():
		}
	}
	return false
}

// fail sets the runner's problem, or ends it if err is nil.
func (r *runner) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil && r.problem == nil {
		r.logger.Error(err.Error())
	}
	r.problem = err
}

func (r *runner) stored() store.Entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	return store.Entry{Name: r.name, Spec: r.spec, Dialect: r.dialect, State: r.state}
}

// update stores a change of state, and only then makes it. Call it within Service.edit.
func (r *runner) update(change func(*store.State)) error {
	entry := r.stored()
	entry.Redrives = slices.Clone(entry.Redrives)
	change(&entry.State)
	if err := r.home.Save(entry); err != nil {
		return fmt.Errorf("%w: %w", ErrStorage, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state = entry.State
	return nil
}

// updateInTurn is update for the runner's own goroutines.
func (r *runner) updateInTurn(change func(*store.State)) error {
	return r.service.edit(r.ctx, r.name, func(context.Context) error {
		if err := r.ctx.Err(); err != nil {
			return err
		}
		return r.update(change)
	})
}

// consumers lists the subscription's own, and that of a redrive under way.
func (r *runner) consumers() []*pushka.Consumer {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc([]*pushka.Consumer{r.consumer, r.redriver}, func(c *pushka.Consumer) bool { return c == nil })
}

func (r *runner) applyPause() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range []*pushka.Consumer{r.consumer, r.redriver} {
		switch {
		case c == nil:
		case r.state.Paused:
			c.Pause()
		default:
			c.Resume()
		}
	}
}
