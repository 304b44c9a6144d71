package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/pushka/pushka/internal/qoh"
	"github.com/pushka/pushka/internal/subscription"
)

const devGreeting = `Pushka is running with a built-in broker. Nothing is kept when it stops.

  API       %[1]s
  Broker    %[2]s, with topic "orders"
  Receiver  %[3]s, which prints what it gets

Try next, in another terminal:

  curl %[1]s/v1/subscriptions/demo/status
  curl -X POST %[1]s/v1/subscriptions/demo/pause
  curl -X POST %[1]s/v1/subscriptions/demo/resume
  curl -X PUT %[1]s/v1/subscriptions/replay \
       -d '{"topics": ["orders"], "start": "earliest", "url": "%[3]s/replay"}'

Ctrl-C stops it.

`

func devCommand(p Process) *cobra.Command {
	var listen string
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Try Pushka with no set-up: a broker, the service, sample traffic and a receiver",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return runDev(cmd.Context(), p, listen) },
	}
	cmd.Flags().StringVar(&listen, "listen", defaultListen, "the API's `host:port`, on loopback")
	return cmd
}

func runDev(ctx context.Context, p Process, listen string) error {
	if address, err := net.ResolveTCPAddr("tcp", listen); err == nil && !address.IP.IsLoopback() {
		return fmt.Errorf("--listen: dev stays on loopback, as in %s; use serve for more", defaultListen)
	}
	cfg := serveConfig{serveFlags: serveFlags{listen: listen, maxBufferedBytes: defaultBudget, level: logLevel{slog.LevelWarn}}}
	listener, err := cfg.openListener()
	if err != nil {
		return err
	}
	defer listener.Close()
	receiver, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer receiver.Close()
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, "orders"), kfake.AllowAutoTopicCreation())
	if err != nil {
		return err
	}
	defer broker.Close()
	data, err := os.MkdirTemp("", "pushka-dev-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(data)
	cfg.data, cfg.persistDir = folders(data, qoh.Config{})
	cfg.brokers = []subscription.Broker{{Name: defaultBroker, Addresses: broker.ListenAddrs()}}

	apiURL, receiverURL := "http://"+listener.Addr().String(), "http://"+receiver.Addr().String()
	group, ctx := errgroup.WithContext(ctx)
	drained, stopReceiver := context.WithCancel(context.Background())
	group.Go(func() error {
		defer stopReceiver()
		return cfg.serve(ctx, listener, cfg.level.logger(p.Stderr))
	})
	group.Go(func() error {
		return serveUntil(drained, &http.Server{Handler: printer(p.Stdout), ReadHeaderTimeout: time.Minute}, receiver, func() {})
	})
	group.Go(func() error {
		err := subscribeDemo(ctx, apiURL, receiverURL)
		if err == nil {
			fmt.Fprintf(p.Stdout, devGreeting, apiURL, broker.ListenAddrs()[0], receiverURL)
			err = produceOrders(ctx, broker.ListenAddrs())
		}
		if ctx.Err() != nil {
			return nil //nolint:nilerr // it was told to stop
		}
		return err
	})
	return group.Wait()
}

func subscribeDemo(ctx context.Context, apiURL, receiverURL string) error {
	body := fmt.Sprintf(`{"topics": ["orders"], "url": "%s/orders"}`, receiverURL)
	req, err := http.NewRequestWithContext(ctx, http.MethodPut, apiURL+"/v1/subscriptions/demo", strings.NewReader(body))
	if err != nil {
		return err
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if reply, _ := io.ReadAll(resp.Body); resp.StatusCode != http.StatusCreated {
		return fmt.Errorf("subscribing: %s", reply)
	}
	return nil
}

func produceOrders(ctx context.Context, brokers []string) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.DefaultProduceTopic("orders"))
	if err != nil {
		return err
	}
	defer client.Close()
	customers := []string{"acme", "globex", "initech", "umbrella", "hooli"}
	for order := 1; ctx.Err() == nil; order++ {
		record := kgo.KeyStringRecord(customers[order%len(customers)], fmt.Sprintf(`{"order": %d, "total": %d}`, order, 5+order*37%95))
		record.Headers = []kgo.RecordHeader{{Key: "content-type", Value: []byte("application/json")}}
		if err := client.ProduceSync(ctx, record).FirstErr(); err != nil {
			return err
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
	return nil
}

// printer is a receiver that prints a line for each request.
func printer(out io.Writer) http.Handler {
	var turn sync.Mutex
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(io.LimitReader(r.Body, 200))
		line := fmt.Sprintf("delivered  %s %s  %s/%s offset %s  key %s  %s", r.Method, r.URL.Path,
			r.Header.Get("Pushka-Topic"), r.Header.Get("Pushka-Partition"), r.Header.Get("Pushka-Offset"), r.Header.Get("Pushka-Key"), body)
		turn.Lock()
		defer turn.Unlock()
		fmt.Fprintln(out, strings.Map(printable, line))
		w.WriteHeader(http.StatusNoContent)
	})
}

// printable keeps a record from steering the terminal.
func printable(c rune) rune {
	if unicode.IsControl(c) {
		return ' '
	}
	return c
}
