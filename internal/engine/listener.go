package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/pushka/pushka/source"
)

// Listener handles a batch. Its calls do not overlap.
type Listener func(ctx context.Context, records []*source.Record) Outcome

// Outcome is a listener's verdict on its batch. With neither flag set, it is
// called again with the same records.
type Outcome struct {
	Finish bool
	Stop   bool
	Err    error // why the batch is not finished, unless it stops by choice
	// Rejected holds the records that can never be handled, by index, with the
	// cause. They are dead-lettered only with Finish: a commit may have no room
	// for a finished record behind a whole batch that is not, and it would die twice.
	Rejected map[int]error
}

type listenerState struct {
	cancelCall context.CancelFunc
	err        error
	retry      batchRetry // zero until a batch fails, and again once it is gone
}

// batchRetry is what the status and RetryNow know of a batch that has failed.
type batchRetry struct {
	tries   int
	cause   error
	waiting int // records in back-off, which the flow counts as running
	due     time.Time
}

// hasten ends the back-off, if there is one, and returns how many records are in it.
func (r *batchRetry) hasten() int {
	r.due = time.Now()
	return r.waiting
}

func (r *batchRetry) explain(stuck *source.StuckRecord) {
	if r.tries == 0 {
		return
	}
	stuck.Tries, stuck.LastError = r.tries, r.cause.Error()
	if r.waiting > 0 {
		stuck.NextTry = r.due
	}
}

// interrupt cancels the call under way, if there is one.
func (l *listenerState) interrupt() {
	if l.cancelCall != nil {
		l.cancelCall()
	}
}

// ListenerErr is why the listener stopped, if not by choice.
func (e *Engine) ListenerErr() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.listener.err
}

// listen calls the listener until it stops or ctx ends. It holds mu except
// while it waits or is in the user's code.
func (e *Engine) listen(ctx context.Context) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for stop := false; !stop && ctx.Err() == nil; {
		if batch := e.takeBatch(); len(batch) > 0 {
			stop = e.deliverBatch(ctx, batch)
			e.advance(e.now())
		} else {
			e.awaitNudge(ctx, nil)
		}
	}
}

// takeBatch takes nothing until the previous batch is committed and a whole fetch is in.
func (e *Engine) takeBatch() (batch []*item) {
	for _, s := range e.owned {
		if !s.Settled() || e.intake.unflushed {
			return nil
		}
	}
	now := e.now()
	for it := e.flow.Take(now); it != nil; it = e.flow.Take(now) {
		batch = append(batch, it)
	}
	if len(batch) > 0 {
		e.advance(now)
	}
	return batch
}

// deliverBatch offers a batch until it is finished, or none of it is ours any more.
func (e *Engine) deliverBatch(ctx context.Context, batch []*item) (stop bool) {
	defer func() {
		e.giveBack(batch, func(*item) bool { return true })
		e.listener.retry = batchRetry{}
	}()
	for tries := 1; len(batch) > 0 && ctx.Err() == nil; tries++ {
		outcome := e.offer(batch)
		if outcome.Stop {
			e.listener.err = outcome.Err
		}
		if outcome.Finish {
			batch, outcome.Err = e.finishBatch(batch, outcome.Rejected)
		}
		if outcome.Stop || len(batch) == 0 {
			return outcome.Stop
		}
		e.counts.failures++
		e.listener.retry = batchRetry{tries: tries, cause: outcome.Err, due: time.Now().Add(e.flow.Backoff(tries))}
		batch = e.backOff(ctx, batch)
	}
	return false
}

// offer calls the listener. The result of a call that was cancelled is ignored.
func (e *Engine) offer(batch []*item) Outcome {
	ctx, cancel := context.WithCancel(e.base)
	defer cancel()
	e.listener.cancelCall = cancel
	records := make([]*source.Record, len(batch))
	for i, it := range batch {
		records[i] = it.Value.record
	}
	e.mu.Unlock()
	outcome := e.callListener(ctx, records)
	e.mu.Lock()
	if ctx.Err() != nil {
		return Outcome{Err: errInterrupted}
	}
	return outcome
}

var errInterrupted = errors.New("the call was cancelled, because one of its partitions was given up")

func (e *Engine) callListener(ctx context.Context, records []*source.Record) (outcome Outcome) {
	if err := isolate(func() { outcome = e.cfg.Listener(ctx, records) }); err != nil {
		if p, ok := errors.AsType[*panicError](err); ok {
			e.cfg.Logger.Error("the listener panicked", "error", err, "stack", string(p.stack))
		}
		return Outcome{Stop: true, Err: err}
	}
	return outcome
}

// finishBatch returns the rejected items whose dead letters are still owed, and why.
func (e *Engine) finishBatch(batch []*item, rejected map[int]error) (owed []*item, err error) {
	now := e.now()
	for i, it := range batch {
		if rejected[i] == nil {
			e.succeed(it, nil, now)
		}
	}
	for _, i := range slices.Sorted(maps.Keys(rejected)) {
		if err == nil {
			err = e.bury(batch[i], rejected[i])
		}
		if err != nil {
			owed = append(owed, batch[i])
		}
	}
	for _, s := range e.owned {
		if !s.Settled() {
			s.partition.SaveSoon()
		}
	}
	return owed, err
}

// backOff waits until the retry is due and not paused, and returns what is left
// of the batch. It lets go of the records of partitions that drain meanwhile.
func (e *Engine) backOff(ctx context.Context, batch []*item) []*item {
	retry := &e.listener.retry
	for ctx.Err() == nil {
		batch = e.giveBack(batch, func(it *item) bool { return it.Abandoned() || it.Value.chunk.stream.Draining() })
		var due <-chan time.Time
		if delay := time.Until(retry.due); delay > 0 {
			due = time.After(delay)
		}
		if len(batch) == 0 || due == nil && !e.flow.Paused() {
			break
		}
		retry.waiting = len(batch)
		e.awaitNudge(ctx, due)
	}
	retry.waiting = 0
	for _, it := range batch {
		again := *it.Value.record // the listener may still hold the original
		again.Attempt++
		it.Value.record = &again
	}
	return batch
}

// giveBack returns the matching items to the flow unfinished, and keeps the rest.
func (e *Engine) giveBack(batch []*item, match func(*item) bool) []*item {
	kept := slices.DeleteFunc(batch, func(it *item) bool {
		matches := match(it)
		if matches {
			e.flow.Return(it)
		}
		return matches
	})
	e.dropDrained(e.now())
	return kept
}

func (e *Engine) awaitNudge(ctx context.Context, due <-chan time.Time) {
	e.mu.Unlock()
	defer e.mu.Lock()
	select {
	case <-due:
	case <-e.nudge:
	case <-ctx.Done():
	}
}
