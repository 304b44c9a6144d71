package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// contender is a process to measure.
type contender struct {
	name    string
	command []string
	setUp   func(context.Context) error // may be nil
	group   string                      // whose commits to follow, if any
	warmUp  time.Duration
	window  time.Duration // if not the harness's
}

// sample is a count, and the time on its counter's clock.
type sample struct{ count, seconds float64 }

type counter func() (sample, error)

type result struct {
	rate, committed float64 // a second
	cpu             float64 // of one core
	peakMB          float64
}

// compare measures contenders in turn. With no counter, each prints its own samples.
func (h *harness) compare(ctx context.Context, unit string, count counter, contenders ...contender) ([]result, error) {
	fmt.Printf("%-28s %12s %12s %6s %8s\n", "", unit, "committed/s", "CPU", "peak MB")
	results := make([]result, len(contenders))
	for i, c := range contenders {
		if !strings.Contains(c.name, h.only) {
			continue
		}
		r, err := h.measure(ctx, c, count)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
		fmt.Printf("%-28s %12.0f %12.0f %5.0f%% %8.0f\n", c.name, r.rate, r.committed, 100*r.cpu, r.peakMB)
		results[i] = r
	}
	return results, nil
}

// measure takes the median rate of three windows after the warm-up.
func (h *harness) measure(ctx context.Context, c contender, count counter) (r result, err error) {
	p, err := startOnCore0(ctx, c.command)
	if err != nil {
		return r, err
	}
	defer func() {
		if p.stop(); err != nil {
			err = fmt.Errorf("%w\n%s", err, &p.stderr)
		}
	}()
	if count == nil {
		count = p.printed
	}
	if c.setUp != nil {
		if err := c.setUp(ctx); err != nil {
			return r, err
		}
	}
	var counts, commits, cpu [4]sample
	for i, wait := 0, c.warmUp; i < len(counts); i, wait = i+1, cmp.Or(c.window, h.window) {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return r, ctx.Err()
		}
		var countErr, commitErr, cpuErr error
		counts[i], countErr = count()
		cpu[i], cpuErr = p.cpuSeconds()
		commits[i], commitErr = h.committed(ctx, c.group)
		if err := cmp.Or(countErr, cpuErr, commitErr); err != nil {
			return r, err
		}
	}
	if commits[3].count >= float64(h.records) {
		return r, fmt.Errorf("it ran out of records; raise -records")
	}
	rates := []float64{rate(counts[0], counts[1]), rate(counts[1], counts[2]), rate(counts[2], counts[3])}
	r = result{rate: median(rates), committed: rate(commits[0], commits[3]), cpu: rate(cpu[0], cpu[3])}
	r.peakMB, err = p.peakMB()
	return r, err
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func rate(from, to sample) float64 { return (to.count - from.count) / (to.seconds - from.seconds) }

var began = time.Now()

func sampleNow(count float64) sample { return sample{count, time.Since(began).Seconds()} }

type process struct {
	cmd     *exec.Cmd
	stderr  bytes.Buffer
	latest  atomic.Pointer[sample]
	reading sync.WaitGroup
}

func startOnCore0(ctx context.Context, command []string) (*process, error) {
	p := &process{cmd: exec.CommandContext(ctx, "taskset", append([]string{"-c", "0"}, command...)...)}
	p.cmd.Stderr = &p.stderr
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	p.reading.Go(func() { p.read(stdout) })
	return p, nil
}

// read follows lines of the form "COUNT NANOSECONDS".
func (p *process) read(stdout io.Reader) {
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		var count, nanoseconds float64
		if _, err := fmt.Sscan(lines.Text(), &count, &nanoseconds); err == nil {
			p.latest.Store(&sample{count, nanoseconds / 1e9})
		}
	}
}

func (p *process) printed() (sample, error) {
	if s := p.latest.Load(); s != nil {
		return *s, nil
	}
	return sample{}, fmt.Errorf("it printed no count")
}

func (p *process) stop()      { p.end(os.Kill) }
func (p *process) terminate() { p.end(os.Interrupt) }

func (p *process) end(signal os.Signal) {
	_ = p.cmd.Process.Signal(signal) // it may have ended already
	p.reading.Wait()
	_ = p.cmd.Wait()
}

func (p *process) cpuSeconds() (sample, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
	if err != nil {
		return sample{}, err
	}
	const ticksPerSecond, utime, stime = 100, 13, 14
	fields := strings.Fields(string(stat))
	user, userErr := strconv.ParseFloat(fields[utime], 64)
	system, systemErr := strconv.ParseFloat(fields[stime], 64)
	return sampleNow((user + system) / ticksPerSecond), cmp.Or(userErr, systemErr)
}

func (p *process) peakMB() (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, scanErr := fmt.Sscan(line, &kibibytes)
	return kibibytes * 1024 / 1e6, cmp.Or(err, scanErr)
}
