package engine

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/pushka/pushka/internal/flow"
	"github.com/pushka/pushka/source"
)

// Handler tries one record. A Failure with a nil Err is a success.
type Handler func(ctx context.Context, r *source.Record) flow.Failure

func (e *Engine) take(now flow.Time) *item {
	it := e.flow.Take(now)
	if it != nil {
		it.Value.chunk.stream.saveIfPressed()
	}
	return it
}

// work handles one item after another for as long as there is a next, so there
// are exactly as many workers as items in flight.
func (e *Engine) work(it *item) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for it != nil {
		now := e.try(it)
		it = e.take(now)
		e.advance(now)
	}
}

// try takes a running item to its next state, and returns the time. It lets go
// of mu while the handler runs.
func (e *Engine) try(it *item) flow.Time {
	if it.Abandoned() {
		e.flow.Finish(it)
		return e.now()
	}
	if it.Trouble == nil || !it.Trouble.Doomed {
		ctx, record := it.Value.chunk.stream.ctx, it.Value.record
		e.mu.Unlock()
		failure := e.call(ctx, record)
		now := e.now()
		e.mu.Lock()
		switch {
		case it.Abandoned():
			e.flow.Finish(it)
			return now
		case failure.Err == nil:
			e.succeed(it, now)
			return now
		case !e.fail(it, failure, now):
			return now
		}
	}
	if e.bury(it, it.Trouble.Err) != nil {
		e.flow.Postpone(it, e.now())
	}
	return e.now()
}

func (e *Engine) call(ctx context.Context, r *source.Record) (failure flow.Failure) {
	defer func() {
		if value := recover(); value != nil {
			failure = flow.Failure{Err: newPanicError(value)}
		}
	}()
	return e.cfg.Handler(ctx, r)
}

func (e *Engine) succeed(it *item, now flow.Time) {
	if e.flow.Probing() {
		e.cfg.Logger.Info("delivery has recovered")
	}
	e.flow.Succeed(it, now)
	e.counts.delivered++
	e.finished(it)
}

func (e *Engine) fail(it *item, failure flow.Failure, now flow.Time) (doomed bool) {
	probing := e.flow.Probing()
	doomed = e.flow.Fail(it, failure, now)
	e.counts.failures++
	e.detach(&it.Value)
	it.Value.record.Attempt = it.Spent() + 1
	e.log.failed(it.Value.record, failure.Err, now)
	if e.flow.Probing() && !probing {
		e.cfg.Logger.Warn("delivery looks down; sending only probes until one succeeds", "error", failure.Err)
	}
	s := it.Value.chunk.stream
	s.partition.Fail(it.Rank(), it.Spent())
	s.saveIfPressed()
	return doomed
}

// bury finishes a running item by its dead letter, or leaves it running and
// says why not. It lets go of mu during the write.
func (e *Engine) bury(it *item, cause error) error {
	s, record, spent := it.Value.chunk.stream, it.Value.record, it.Spent()
	e.mu.Unlock()
	err := s.partition.DeadLetter(s.ctx, record, spent, cause)
	e.mu.Lock()
	if err != nil {
		return err
	}
	e.flow.Finish(it)
	if !it.Abandoned() {
		e.counts.deadLettered++
		e.log.buried(record, cause, e.now())
		e.finished(it)
	}
	return nil
}

func (e *Engine) finished(it *item) {
	s := it.Value.chunk.stream
	s.partition.Finish(it.Rank())
	s.saveIfPressed()
	e.release(it.Value)
}

// panicError is a panic in the user's code.
type panicError struct {
	value any
	stack []byte
}

func newPanicError(value any) *panicError { return &panicError{value, debug.Stack()} }

func (p *panicError) Error() string { return fmt.Sprint("panic: ", p.value) }

// Unwrap returns the value of the panic if that is an error.
func (p *panicError) Unwrap() error {
	err, _ := p.value.(error)
	return err
}
