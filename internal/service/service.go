// Package service keeps the running consumers equal to the stored subscriptions.
package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/pushka/pushka"
	"github.com/pushka/pushka/internal/store"
	"github.com/pushka/pushka/internal/subscription"
	"github.com/pushka/pushka/source"
)

// Errors beside source's ErrNotFound, ErrConflict and FieldError. Any other is the broker's.
var (
	ErrStorage = errors.New("cannot store the change")
	ErrClosed  = errors.New("the service is shutting down")
)

// Config is a service's settings.
type Config struct {
	Brokers          []subscription.Broker
	Stores           []store.Store
	MaxBufferedBytes int // of all subscriptions together
	Logger           *slog.Logger
}

// Service runs subscriptions. Changes to one are made in turn; different ones do
// not wait for each other.
type Service struct {
	cfg        Config
	budget     *pushka.Budget
	brokers    map[string]*broker
	ctx        context.Context
	stop       context.CancelFunc
	goroutines sync.WaitGroup

	mu      sync.Mutex
	running map[string]*runner
	editing map[string]chan struct{} // closed when the change under way ends
	damaged []store.Damage
}

// Start loads the stores and runs what they hold, until Close. It does not wait for any broker.
func Start(cfg Config) (*Service, error) {
	s := &Service{
		cfg: cfg, budget: pushka.NewBudget(cfg.MaxBufferedBytes), brokers: map[string]*broker{},
		running: map[string]*runner{}, editing: map[string]chan struct{}{},
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	if err := errors.Join(s.watchBrokers(), s.load()); err != nil {
		s.Close()
		return nil, err
	}
	for _, r := range s.runners() {
		r.start()
	}
	return s, nil
}

func (s *Service) load() error {
	for _, home := range s.cfg.Stores {
		entries, damaged, err := home.Load()
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if s.running[entry.Name] != nil {
				return fmt.Errorf("two stored subscriptions are named %q; remove one", entry.Name)
			}
			r, err := s.newRunner(home, entry)
			if err != nil { // it stays listed, so that it can be mended or deleted
				r.fail(err)
			}
			s.running[entry.Name] = r
		}
		s.damaged = append(s.damaged, damaged...)
	}
	for _, damage := range s.damaged {
		s.cfg.Logger.Error("a stored subscription is damaged and does not run; mend or remove the file", "file", damage.File, "error", damage.Error)
	}
	return nil
}

// Close drains all subscriptions at once, and returns when they have stopped.
func (s *Service) Close() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.goroutines.Wait()
}

// Get returns a subscription, secrets and all.
func (s *Service) Get(name string) (store.Entry, error) {
	r, err := s.runner(name)
	if err != nil {
		return store.Entry{}, err
	}
	return r.stored(), nil
}

// List returns the subscriptions by name, and the files that were damaged at start-up.
func (s *Service) List() ([]store.Entry, []store.Damage) {
	var entries []store.Entry
	for _, r := range s.runners() {
		entries = append(entries, r.stored())
	}
	return entries, s.damaged
}

func (s *Service) runner(name string) (*runner, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.running[name]; r != nil {
		return r, nil
	}
	return nil, fmt.Errorf("%w: there is no subscription %.100q", source.ErrNotFound, name)
}

func (s *Service) runners() []*runner {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.running), func(a, b *runner) int { return strings.Compare(a.name, b.name) })
}

// isDeadLetterTopic keeps every subscription's dead letters out of every pattern.
func (s *Service) isDeadLetterTopic(broker, topic string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.running {
		if r.spec.DeadLetter.Topic == topic && r.spec.Broker == broker {
			return true
		}
	}
	return false
}

// edit runs change when no other change to the name is under way. Its context
// also ends with the service, which waits for it.
func (s *Service) edit(ctx context.Context, name string, change func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.ctx, func() { cancel(ErrClosed) })()
	for {
		turn, wait, err := s.takeTurn(name)
		if err != nil {
			return err
		}
		if turn != nil {
			defer turn()
			return change(ctx)
		}
		select {
		case <-wait:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// takeTurn returns either the function that ends the turn, or what to wait for.
func (s *Service) takeTurn(name string) (end func(), wait <-chan struct{}, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return nil, nil, ErrClosed
	}
	if wait := s.editing[name]; wait != nil {
		return nil, wait, nil
	}
	done := make(chan struct{})
	s.editing[name] = done
	s.goroutines.Add(1)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.editing, name)
		close(done)
		s.goroutines.Done()
	}, nil, nil
}
