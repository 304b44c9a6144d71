package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// trouble measures the promises at full size. Its receiver is a Go server, which
// is slower than nginx, so each rate stands beside a healthy run's.
func (h *harness) trouble(ctx context.Context) error {
	fmt.Println("\nIn trouble, with 128 in flight to a Go receiver")
	const healthyRecords = 1_600_000
	if err := h.fill(ctx, "healthy", 8, healthyRecords); err != nil {
		return err
	}
	healthy, err := h.drive(ctx, trial{name: "healthy", topic: "healthy", records: healthyRecords})
	if err != nil {
		return err
	}
	flaky, err := h.drive(ctx, trial{name: "flaky", topic: "healthy", records: healthyRecords, answer: func(r *http.Request) int {
		if offsetOf(r)%50 == 0 && r.Header.Get("Pushka-Attempt") < "3" {
			return http.StatusInternalServerError
		}
		return http.StatusNoContent
	}})
	if err != nil {
		return err
	}
	h.atLeast("2% failing twice, to healthy", flaky.rate/healthy.rate, 0.8)
	return errors.Join(h.stuckKey(ctx, healthy), h.compressed(ctx), h.outages(ctx))
}

func (h *harness) stuckKey(ctx context.Context, healthy result) error {
	const total, stuck = 2_000_000, 400_000
	large := make([]byte, 1250)
	if err := h.produce(ctx, "stuck", 8, total, kgo.NoCompression(), func(n int) *kgo.Record {
		if n%(total/stuck) == 0 {
			return kgo.KeySliceRecord([]byte("stuck"), large)
		}
		return standardRecord(n)
	}); err != nil {
		return err
	}
	others, err := h.drive(ctx, trial{name: "stuck", topic: "stuck", records: total - stuck, answer: func(r *http.Request) int {
		if r.Header.Get("Pushka-Key") == "stuck" {
			return http.StatusInternalServerError
		}
		return http.StatusNoContent
	}})
	if err != nil {
		return err
	}
	var last, wrong atomic.Int64
	last.Store(-1)
	backlog, err := h.drive(ctx, trial{name: "stuck", topic: "stuck", records: stuck, answer: func(r *http.Request) int {
		if offset := offsetOf(r); r.Header.Get("Pushka-Key") != "stuck" || last.Swap(offset) >= offset {
			wrong.Add(1)
		}
		return http.StatusNoContent
	}})
	h.atLeast("Other keys beside a stuck one, to healthy", others.rate/healthy.rate, 0.8)
	h.below("Peak MB with 500 MB stuck", max(others.peakMB, backlog.peakMB), 300)
	h.below("Its backlog's repeats and reorderings", float64(wrong.Load()), 1)
	return err
}

func (h *harness) compressed(ctx context.Context) error {
	padding := strings.Repeat("x", 10_000)
	if err := h.produce(ctx, "compressed", 32, 200_000, kgo.ZstdCompression(), func(n int) *kgo.Record {
		return kgo.KeyStringRecord(strconv.Itoa(n), rand.Text()+rand.Text()+rand.Text()+rand.Text()+padding)
	}); err != nil {
		return err
	}
	r, err := h.drive(ctx, trial{name: "compressed", topic: "compressed", records: 25_000, answer: func(*http.Request) int {
		time.Sleep(100 * time.Millisecond)
		return http.StatusNoContent
	}})
	h.below("Peak MB on 2 GB that compresses 100 to 1", r.peakMB, 300)
	return err
}

// outages answers 401, 429 and 503 in turn, then refuses connections, and then recovers.
func (h *harness) outages(ctx context.Context) error {
	var status, probes atomic.Int64
	var recovered time.Time
	status.Store(http.StatusUnauthorized)
	_, err := h.drive(ctx, trial{
		name: "outage", topic: "healthy", records: 100_000, fields: `, "retry": {"attempts": 3}`,
		answer: func(*http.Request) int {
			probes.Add(1)
			return int(max(status.Load(), http.StatusNoContent))
		},
		during: func(receiver *countingReceiver) error {
			time.Sleep(2 * time.Second)
			probes.Store(0)
			for _, next := range []int64{http.StatusTooManyRequests, http.StatusServiceUnavailable, 0} {
				time.Sleep(h.outage / 4)
				if next == 0 {
					receiver.stop()
				}
				status.Store(next)
			}
			h.below("Requests a second in an outage", float64(probes.Load())/(h.outage/4*3).Seconds(), 10)
			time.Sleep(h.outage / 4)
			recovered = time.Now()
			return receiver.listen()
		},
		after: func(log string) {
			h.below("Seconds from its end to 100,000 records", time.Since(recovered).Seconds(), 5)
			h.below("Its dead letters", float64(strings.Count(log, "dead-lettered")), 1)
			h.below("Its warnings in the log", float64(strings.Count(log, "level=WARN")), 10)
		},
	})
	return err
}

// trial runs a subscription until its receiver has accepted so many records.
// A second trial of the same name carries on after a clean stop.
type trial struct {
	name, topic, fields string
	records             int64
	answer              func(*http.Request) int // nil accepts all
	during              func(*countingReceiver) error
	after               func(log string)
}

func (h *harness) drive(ctx context.Context, t trial) (r result, err error) {
	receiver := &countingReceiver{address: freeAddress(), answer: t.answer}
	if err := receiver.listen(); err != nil {
		return r, err
	}
	defer func() { receiver.stop() }()
	service := h.service(t.name, t.topic, "http://"+receiver.address, inFlight, t.fields)
	p, err := startOnCore0(ctx, service.command)
	if err != nil {
		return r, err
	}
	defer p.stop()
	if err := service.setUp(ctx); err != nil {
		return r, err
	}
	if t.during != nil {
		if err := t.during(receiver); err != nil {
			return r, err
		}
	}
	from := sampleNow(0)
	for ; receiver.accepted.Load() < t.records; time.Sleep(10 * time.Millisecond) {
		if ctx.Err() != nil {
			return r, ctx.Err()
		}
	}
	r.rate = rate(from, sampleNow(float64(t.records)))
	r.peakMB, err = p.peakMB()
	fmt.Printf("%-28s %12.0f records/s %13.0f MB\n", t.name, r.rate, r.peakMB)
	if p.terminate(); t.after != nil {
		t.after(p.stderr.String())
	}
	return r, err
}

type countingReceiver struct {
	address  string
	answer   func(*http.Request) int
	accepted atomic.Int64
	stop     func()
}

func (c *countingReceiver) listen() error {
	listener, err := net.Listen("tcp", c.address)
	if err != nil {
		return err
	}
	server := httptest.NewUnstartedServer(c)
	_ = server.Listener.Close()
	server.Listener, c.stop = listener, server.Close
	server.Start()
	return nil
}

func (c *countingReceiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	status := http.StatusNoContent
	if c.answer != nil {
		status = c.answer(r)
	}
	if w.WriteHeader(status); status == http.StatusNoContent {
		c.accepted.Add(1)
	}
}

func offsetOf(r *http.Request) int64 {
	offset, _ := strconv.ParseInt(r.Header.Get("Pushka-Offset"), 10, 64)
	return offset
}
