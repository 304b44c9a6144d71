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
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// oneCore is where a measured process runs, unless it is given bothCores.
const oneCore, bothCores = "0", "0,1"

type process struct {
	cmd     *exec.Cmd
	stdin   io.Writer
	stderr  bytes.Buffer // to be read once it has ended
	latest  atomic.Pointer[string]
	reading sync.WaitGroup
}

func start(ctx context.Context, cores string, command ...string) (*process, error) {
	p := &process{cmd: exec.CommandContext(ctx, "taskset", append([]string{"-c", cores}, command...)...)}
	p.cmd.Stderr = &p.stderr
	p.latest.Store(new(string))
	stdout, outErr := p.cmd.StdoutPipe()
	stdin, inErr := p.cmd.StdinPipe()
	if err := cmp.Or(outErr, inErr, p.cmd.Start()); err != nil {
		return nil, err
	}
	p.stdin = stdin
	p.reading.Go(func() {
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			p.latest.Store(new(lines.Text()))
		}
	})
	return p, nil
}

// lastLine is the latest that it has printed.
func (p *process) lastLine() string { return *p.latest.Load() }

// printed reads a last line of the form "COUNT NANOSECONDS". Any other is a count of 0.
func (p *process) printed() (sample, error) {
	var count, nanoseconds float64
	_, _ = fmt.Sscan(p.lastLine(), &count, &nanoseconds)
	return sample{count, nanoseconds / 1e9}, nil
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

// profile has perf record the process, kernel included, until the returned function is called.
func (p *process) profile(ctx context.Context, file string) (stop func(), _ error) {
	perf, err := start(ctx, bothCores, "perf", "record", "-q", "-g", "-F", "2999", "-o", file, "-p", strconv.Itoa(p.cmd.Process.Pid))
	return perf.terminate, err
}

// pin moves all its threads.
func (p *process) pin(cores string) error {
	return exec.Command("taskset", "-a", "-p", "-c", cores, strconv.Itoa(p.cmd.Process.Pid)).Run()
}
