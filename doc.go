// Package pushka pushes Kafka records to your function. It owns polling,
// concurrency, ordering, retries, rebalances and commits.
//
//	cfg := pushka.Config{Brokers: brokers, Group: "billing", Topics: []string{"orders"}}
//	c, err := pushka.New(cfg, func(ctx context.Context, r *pushka.Record) error {
//		return charge(ctx, r.Value) // nil finishes the record; an error retries it
//	})
//	...
//	err = c.Run(ctx)
//
// Nothing is lost, and records with the same key are handled in order. Importing
// source/nats, source/rabbitmq or source/redis adds that broker.
package pushka
