package pushka_test

import (
	"context"
	"log"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// brokerWithOrders starts an in-process broker whose topic "orders" holds the
// given keys and values, in turn, on one partition.
func brokerWithOrders(keysAndValues ...string) (brokers []string, stop func()) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"))
	if err != nil {
		log.Fatal(err)
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("orders"))
	if err != nil {
		log.Fatal(err)
	}
	var records []*kgo.Record
	for i := 0; i < len(keysAndValues); i += 2 {
		records = append(records, kgo.KeyStringRecord(keysAndValues[i], keysAndValues[i+1]))
	}
	if err := client.ProduceSync(context.Background(), records...).FirstErr(); err != nil {
		log.Fatal(err)
	}
	client.Close()
	return cluster.ListenAddrs(), cluster.Close
}
