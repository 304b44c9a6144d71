package engine

import (
	"context"
	"errors"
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
// are exactly as many workers as items in flight. It holds mu except while it
// is in the user's code or writes a dead letter.
func (e *Engine) work(it *item) {
	e.mu.Lock()
	for it != nil {
		var now flow.Time
		// Skip can doom an item between its being taken and its first try.
		if doomed := it.Trouble != nil && it.Trouble.Doomed && it.Trouble.Tries > 0; doomed || it.Abandoned() {
			now = e.giveUp(it)
		} else {
			now = e.try(it)
		}
		it = e.take(now)
		e.advance(now)
	}
	e.mu.Unlock()
}

// try calls the handler, and returns the time when the item has its next state.
func (e *Engine) try(it *item) (now flow.Time) {
	ctx, record := it.Value.chunk.stream.ctx, it.Value.record
	failure, returned := flow.Failure{Err: errGoexit}, false
	e.mu.Unlock()
	defer func() {
		value := recover()
		if value != nil {
			failure.Err = newPanicError(value)
		}
		now = e.now()
		e.mu.Lock()
		now = e.settle(it, failure, now)
		if !returned && value == nil { // Goexit goes on to end this worker
			e.advance(now)
			e.mu.Unlock()
		}
	}()
	failure, returned = e.cfg.Handler(ctx, record), true
	return now
}

func (e *Engine) settle(it *item, failure flow.Failure, now flow.Time) flow.Time {
	switch {
	case it.Abandoned():
		e.flow.Finish(it)
	case failure.Err == nil:
		e.succeed(it, now)
	case e.fail(it, failure, now):
		return e.giveUp(it)
	}
	return now
}

// giveUp ends the run of an item that is doomed or abandoned, and returns the time.
func (e *Engine) giveUp(it *item) flow.Time {
	if it.Abandoned() || e.bury(it, it.Trouble.Err) != nil {
		e.flow.Postpone(it, e.now())
	}
	return e.now()
}

// observe times a try that has ended, before the flow hears of it.
func (e *Engine) observe(it *item, now flow.Time) {
	e.counts.callTime.Observe(now - it.Started())
	if it.Trouble == nil {
		e.counts.addedDelay.Observe(it.Started() - it.Value.chunk.added)
	}
}

func (e *Engine) succeed(it *item, now flow.Time) {
	e.observe(it, now)
	if e.flow.Probing() {
		e.cfg.Logger.Info("delivery has recovered")
	}
	e.flow.Succeed(it, now)
	e.counts.delivered++
	e.finished(it)
}

func (e *Engine) fail(it *item, failure flow.Failure, now flow.Time) (doomed bool) {
	e.observe(it, now)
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

var errGoexit = errors.New("pushka: the function called runtime.Goexit, as a test's FailNow does")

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
