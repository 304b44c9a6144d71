package main

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"
)

const slots = 1000

// slots measures how well slow answers are overlapped.
func (h *harness) slots(ctx context.Context) error {
	var slow slowAnswers
	receiver, err := startReceiver(slow.answer)
	if err != nil {
		return err
	}
	defer receiver.stop()
	j := job{topic: topic{name: "slots", records: 1_000_000, partitions: 3}, url: receiver.url(), concurrency: slots}
	heading("1,000 slots on 3 partitions; answers take 100 ms, and 1 in 100 takes 2 s", "Pusher", "Slots busy", "CPU")
	var busy []float64
	for _, c := range unlessAlone(h, h.service(j), h.peer(overHTTP, j)) {
		c.count, c.records, c.warmUp = slow.busySeconds, 0, 5*time.Second
		r, err := h.measure(ctx, c)
		if err != nil {
			return err
		}
		busy = append(busy, 100*r.rate/slots)
		fmt.Printf("| %s | %.0f%% | %.0f%% |\n", c.name, busy[len(busy)-1], 100*r.cpu)
	}
	h.atLeast("Pushka's slots busy, %", busy[0], 95)
	return nil
}

// slowAnswers adds up the time for which it holds requests.
type slowAnswers struct {
	mu             sync.Mutex
	served, active int
	busy           sample
}

func (s *slowAnswers) answer(*http.Request) int {
	if served, _ := s.account(+1); served%100 == 0 {
		time.Sleep(2 * time.Second)
	} else {
		time.Sleep(100 * time.Millisecond)
	}
	s.account(-1)
	return http.StatusNoContent
}

func (s *slowAnswers) account(change int) (served int, busy sample) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := sampleNow(0).seconds
	s.busy = sample{s.busy.count + float64(s.active)*(now-s.busy.seconds), now}
	s.active += change
	s.served += max(change, 0)
	return s.served, s.busy
}

func (s *slowAnswers) busySeconds(context.Context, *process, string) (sample, error) {
	_, busy := s.account(0)
	return busy, nil
}
