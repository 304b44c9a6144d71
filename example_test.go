package pushka_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/pushka/pushka"
)

// Records with the same key are handled in order; other keys run beside them.
func ExampleNew() {
	brokers, stop := brokerWithOrders("alice", "placed", "alice", "paid", "alice", "shipped")
	defer stop()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	cfg := pushka.Config{Brokers: brokers, Group: "billing", Topics: []string{"orders"}, Start: pushka.Earliest}
	c, err := pushka.New(cfg, func(_ context.Context, r *pushka.Record) error {
		fmt.Printf("%s: %s\n", r.Key, r.Value)
		if string(r.Value) == "shipped" {
			cancel() // a service would stop on a signal instead
		}
		return nil
	})
	if err != nil {
		log.Panic(err)
	}
	if err := c.Run(ctx); err != nil {
		log.Panic(err)
	}
	// Output:
	// alice: placed
	// alice: paid
	// alice: shipped
}

func ExampleNewListener() {
	brokers, stop := brokerWithOrders("alice", "placed", "bob", "placed", "alice", "paid")
	defer stop()

	cfg := pushka.Config{Brokers: brokers, Group: "archive", Topics: []string{"orders"}, Start: pushka.Earliest}
	c, err := pushka.NewListener(cfg, func(_ context.Context, records []*pushka.Record) pushka.Response {
		if records[0].Attempt == 1 {
			fmt.Println("the archive is busy")
			return pushka.Retry
		}
		fmt.Println("archived", len(records), "records")
		return pushka.StopAndCommit
	})
	if err != nil {
		log.Panic(err)
	}
	if err := c.Run(context.Background()); err != nil {
		log.Panic(err)
	}
	fmt.Println(c.Status().State, "after", c.Status().Response)
	// Output:
	// the archive is busy
	// archived 3 records
	// stopped after StopAndCommit
}

// A record that cannot be decoded goes to the dead-letter topic, and its key goes on.
func ExampleNewTyped() {
	brokers, stop := brokerWithOrders("alice", "not JSON", "alice", `{"item": "tea", "cents": 450}`)
	defer stop()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	type Order struct {
		Item  string
		Cents int
	}
	cfg := pushka.Config{Brokers: brokers, Group: "billing", Topics: []string{"orders"}, Start: pushka.Earliest}
	decode := pushka.KeyValue(pushka.String, pushka.JSON[Order])
	c, err := pushka.NewTyped(cfg, decode, func(_ context.Context, order pushka.Typed[string, Order]) error {
		fmt.Println(order.Key, "owes", order.Value.Cents, "cents for", order.Value.Item)
		cancel()
		return nil
	})
	if err != nil {
		log.Panic(err)
	}
	if err := c.Run(ctx); err != nil {
		log.Panic(err)
	}
	fmt.Println("dead letters:", c.Status().DeadLettered)
	// Output:
	// alice owes 450 cents for tea
	// dead letters: 1
}

// An ordinary error retries the record. A permanent one dead-letters it at once.
func ExamplePermanent() {
	brokers, stop := brokerWithOrders("alice", "expired card", "alice", "new card")
	defer stop()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	cfg := pushka.Config{Brokers: brokers, Group: "billing", Topics: []string{"orders"}, Start: pushka.Earliest}
	c, err := pushka.New(cfg, func(_ context.Context, r *pushka.Record) error {
		fmt.Printf("%s, attempt %d\n", r.Value, r.Attempt)
		switch {
		case string(r.Value) == "expired card":
			return pushka.Permanent(errors.New("the card has expired"))
		case r.Attempt == 1:
			return errors.New("the bank asks to try again")
		}
		cancel()
		return nil
	})
	if err != nil {
		log.Panic(err)
	}
	if err := c.Run(ctx); err != nil {
		log.Panic(err)
	}
	fmt.Println("dead letters:", c.Status().DeadLettered)
	// Output:
	// expired card, attempt 1
	// new card, attempt 1
	// new card, attempt 2
	// dead letters: 1
}
