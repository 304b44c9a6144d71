package kafka

import (
	"context"
	"sync"
	"time"
)

// patience is how long a partition may wait to be included in a fetch.
const patience = 250 * time.Millisecond

// hurry ends fetches that wait in vain. A fetch may wait for seconds on idle
// partitions, and one that is resumed or assigned meanwhile is not in it.
type hurry struct {
	mu       sync.Mutex
	awaited  map[*partition]time.Time // since when
	stopPoll context.CancelFunc
}

// await notes a partition that the fetch under way may lack.
func (h *hurry) await(p *partition) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.awaited == nil {
		h.awaited = map[*partition]time.Time{}
	}
	if len(h.awaited) == 0 && h.stopPoll != nil {
		h.stopPoll() // which has no deadline
	}
	h.awaited[p] = time.Now()
}

// limit ends a poll in time for overdue.
func (h *hurry) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.awaited) > 0 {
		return context.WithTimeout(ctx, patience)
	}
	ctx, h.stopPoll = context.WithCancel(ctx)
	return ctx, h.stopPoll
}

// overdue returns the partitions that have waited too long. It forgets those whose
// broker has answered, since that one's next fetch has them.
func (h *hurry) overdue(answered func(*partition) bool) (late []*partition) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for p, since := range h.awaited {
		if answered(p) {
			delete(h.awaited, p)
		} else if time.Since(since) >= patience {
			delete(h.awaited, p)
			late = append(late, p)
		}
	}
	return late
}
