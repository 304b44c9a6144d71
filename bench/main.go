// Command bench measures Pushka beside its peers. Run it through run.sh, which
// gives it a broker and puts both on core 1; whatever is measured gets core 0.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// harness is what the workloads share.
type harness struct {
	broker, work, java, classpath string
	only                          string
	records                       int
	window, outage                time.Duration
	missed                        []string
}

func main() {
	log.SetFlags(0)
	if len(os.Args) > 1 && contenders[os.Args[1]] != nil {
		log.Fatal(contenders[os.Args[1]](os.Args[2:]))
	}
	h := &harness{broker: os.Getenv("PUSHKA_TEST_BROKERS")}
	flag.StringVar(&h.work, "work", "", "the folder with the binaries")
	flag.StringVar(&h.java, "java", "java", "the peer's java")
	flag.StringVar(&h.classpath, "classpath", "", "the peer's class path")
	flag.StringVar(&h.only, "only", "", "measure only the contenders whose names contain this")
	flag.IntVar(&h.records, "records", 14_000_000, "records in the standard topic")
	flag.DurationVar(&h.window, "window", 3*time.Second, "the length of each of three measurements")
	flag.DurationVar(&h.outage, "outage", 2*time.Minute, "the length of the outage in the workload trouble")
	workloads := flag.String("workloads", "http,slots,library,produce,idle", "which to run, of these and trouble")
	flag.Parse()
	if err := h.run(strings.Split(*workloads, ",")); err != nil {
		log.Fatal(err)
	}
}

func (h *harness) run(names []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, 20*time.Minute)
	defer cancel()
	if slices.Contains(names, "http") || slices.Contains(names, "library") {
		if err := h.fill(ctx, standardTopic, 8, h.records); err != nil {
			return err
		}
	}
	workloads := map[string]func(context.Context) error{"http": h.http, "slots": h.slots, "library": h.library, "produce": h.producing, "idle": h.idle, "trouble": h.trouble}
	for _, name := range names {
		if workloads[name] == nil {
			return fmt.Errorf("there is no workload %q", name)
		}
		if err := workloads[name](ctx); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if len(h.missed) > 0 {
		return errors.New("missed: " + strings.Join(h.missed, "; "))
	}
	return nil
}

// target prints a figure beside its goal. A run of only some contenders has no verdict.
func (h *harness) target(what string, got float64, met bool, goal string) {
	if h.only != "" {
		return
	}
	verdict := "met"
	if !met {
		verdict, h.missed = "MISSED", append(h.missed, what)
	}
	fmt.Printf("%-46s %7.2f  %s (%s)\n", what, got, verdict, goal)
}

func (h *harness) atLeast(what string, got, least float64) {
	h.target(what, got, got >= least, fmt.Sprint("at least ", least))
}

func (h *harness) below(what string, got, limit float64) {
	h.target(what, got, got < limit, fmt.Sprint("under ", limit))
}
