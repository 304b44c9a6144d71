package service

import (
	"context"
	"errors"
	"fmt"

	"github.com/pushka/pushka"
	"github.com/pushka/pushka/internal/store"
	"github.com/pushka/pushka/source"
)

// SetPaused pauses or resumes a subscription, through PUTs and restarts.
func (s *Service) SetPaused(ctx context.Context, name string, paused bool) error {
	return s.editRunner(ctx, name, func(_ context.Context, r *runner) error {
		if err := r.update(func(state *store.State) { state.Paused = paused }); err != nil {
			return err
		}
		r.applyPause()
		r.logger.Info("pause changed", "paused", paused)
		return nil
	})
}

// Seek commits new positions, so that they hold after a crash.
func (s *Service) Seek(ctx context.Context, name string, seek pushka.Seek) (moves []pushka.Move, err error) {
	err = s.editRunner(ctx, name, func(ctx context.Context, r *runner) error {
		if err := r.checkRunning(); err != nil {
			return err
		}
		if moves, err = r.consumer.Seek(ctx, seek); err == nil && !seek.DryRun {
			r.logger.Info("sought", "to", seek.To, "partitions", len(moves))
		}
		return err
	})
	return moves, err
}

// RetryNow ends the delay of every waiting record, and counts them.
func (s *Service) RetryNow(name string) (due int, err error) {
	r, err := s.runner(name)
	if err != nil {
		return 0, err
	}
	for _, c := range r.consumers() {
		due += c.RetryNow()
	}
	return due, nil
}

// Skip gives up on one stuck record. It is not done if the record is in flight:
// then it is dead-lettered if that request fails.
func (s *Service) Skip(name string, record pushka.Place) (done bool, err error) {
	r, err := s.runner(name)
	if err != nil {
		return false, err
	}
	if err = r.checkRunning(); err != nil {
		return false, err
	}
	for _, c := range r.consumers() {
		if done, err = c.Skip(record); !errors.Is(err, source.ErrNotFound) {
			break
		}
	}
	if err == nil {
		r.logger.Info("skipped", "topic", record.Topic, "partition", record.Partition, "offset", record.Offset)
	}
	return done, err
}

func (r *runner) checkRunning() error {
	if r.consumer == nil || !r.stored().Started {
		return fmt.Errorf("%w: the subscription is not running; its status says why", source.ErrConflict)
	}
	return nil
}
