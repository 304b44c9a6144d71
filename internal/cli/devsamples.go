package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/twmb/franz-go/pkg/kgo"
)

// sampleSubscriptions each take the receiver's URL.
var sampleSubscriptions = map[string]string{
	"demo":    `{"topics": ["orders"], "url": "%s/orders"}`,
	"ledger":  `{"topics": ["payments"], "url": "%s/ledger"}`,
	"billing": `{"topics": ["payments"], "url": "%s/billing", "retry": {"maxDelay": "15s", "permanent": [402, 422]}}`,
}

func subscribeSamples(ctx context.Context, apiURL, receiverURL string) error {
	for name, spec := range sampleSubscriptions {
		if err := subscribeSample(ctx, apiURL+"/v1/subscriptions/"+name, fmt.Sprintf(spec, receiverURL)); err != nil {
			return fmt.Errorf("subscribing %s: %w", name, err)
		}
	}
	return nil
}

func subscribeSample(ctx context.Context, address, spec string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPut, address, strings.NewReader(spec))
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
		return fmt.Errorf("%s: %s", resp.Status, reply)
	}
	return nil
}

// produceSamples writes an order each second, and payments in a slow wave, until ctx ends.
func produceSamples(ctx context.Context, brokers []string) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...))
	if err != nil {
		return err
	}
	defer client.Close()
	const ticksPerOrder = 5
	ticker := time.NewTicker(time.Second / ticksPerOrder)
	defer ticker.Stop()
	for tick, payments := 0, 0; ctx.Err() == nil; tick++ {
		var records []*kgo.Record
		if tick%ticksPerOrder == 0 {
			records = append(records, sampleOrder(1+tick/ticksPerOrder))
		}
		for range int(3 + 1.5*math.Sin(float64(tick)/30) + rand.Float64()) {
			payments++
			records = append(records, samplePayment(payments))
		}
		if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
			return err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
	return nil
}

func sampleOrder(n int) *kgo.Record {
	customers := []string{"acme", "globex", "initech", "umbrella", "hooli"}
	return jsonRecord("orders", customers[n%len(customers)], fmt.Sprintf(`{"order": %d, "total": %d}`, n, 5+n*37%95))
}

// samplePayment spoils a few of the first, in the ways that billing fails on.
func samplePayment(n int) *kgo.Record {
	card, currency := "valid", "EUR"
	switch n {
	case 2:
		currency = "XXX"
	case 4, 9, 15:
		card = "declined"
	case 7, 12:
		card = "expired"
	}
	return jsonRecord("payments", fmt.Sprint("account-", 100+n*7%60),
		fmt.Sprintf(`{"payment": %d, "amount": %d, "currency": %q, "card": %q}`, n, 5+n*53%240, currency, card))
}

func jsonRecord(topic, key, value string) *kgo.Record {
	return &kgo.Record{
		Topic: topic, Key: []byte(key), Value: []byte(value),
		Headers: []kgo.RecordHeader{{Key: "content-type", Value: []byte("application/json")}},
	}
}

// sampleReceiver prints every request but those of the two busy subscriptions.
func sampleReceiver(out io.Writer) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", printer(out))
	mux.Handle("/billing", billing())
	mux.HandleFunc("/ledger", func(http.ResponseWriter, *http.Request) {})
	return mux
}

// billing always fails on an unknown currency, which sticks its key until it is
// skipped. It refuses a bad card only once, so that a redrive succeeds.
func billing() http.Handler {
	var refused sync.Map
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(io.LimitReader(r.Body, 200))
		time.Sleep(time.Duration((8 + 10*rand.ExpFloat64()) * float64(time.Millisecond)))
		if strings.Contains(string(body), `"XXX"`) {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		for card, status := range map[string]int{`"declined"`: http.StatusPaymentRequired, `"expired"`: http.StatusUnprocessableEntity} {
			if strings.Contains(string(body), card) {
				if _, again := refused.LoadOrStore(r.Header.Get("Pushka-Id"), true); !again {
					w.WriteHeader(status)
				}
				return
			}
		}
	})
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
