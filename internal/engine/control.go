package engine

import (
	"fmt"

	"github.com/pushka/pushka/source"
)

// SetPaused stops or resumes the start of new work. Work in flight goes on, and
// the partitions are kept.
func (e *Engine) SetPaused(paused bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.flow.SetPaused(paused)
	e.advance(e.now())
}

// RetryNow makes every waiting record due, and returns how many there are.
func (e *Engine) RetryNow() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := e.now()
	e.flow.EndHold()
	due := e.flow.Hasten(now, func(*item) bool { return true }) + e.listener.retry.hasten()
	e.advance(now)
	return due
}

// Skip dead-letters a record that has failed or is in flight. In flight it is
// not yet done: it is dead-lettered if that try fails.
func (e *Engine) Skip(topic string, partition int32, offset int64) (done bool, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	it := e.findStuck(partitionName{topic, partition}, offset)
	if it == nil {
		return false, fmt.Errorf("%w: offset %d of %s/%d is neither in flight nor waiting for a retry here",
			source.ErrNotFound, offset, topic, partition)
	}
	if !e.flow.Doom(it, e.now()) {
		return false, nil
	}
	defer func() { e.advance(e.now()) }()
	if err := e.bury(it, fmt.Errorf("skipped after: %w", it.Trouble.Err)); err != nil {
		e.flow.Postpone(it, e.now())
		return false, err
	}
	return true, nil
}

func (e *Engine) findStuck(name partitionName, offset int64) *item {
	for _, s := range e.owned {
		if s.name != name || e.cfg.Listener != nil {
			continue
		}
		for it := range s.Stuck(e.now()) {
			if it.Rank() == offset {
				return it
			}
		}
	}
	return nil
}
