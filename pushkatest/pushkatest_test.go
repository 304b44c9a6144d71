package pushkatest_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pushka/pushka"
	"github.com/pushka/pushka/pushkatest"
)

func TestABrokerOfOnesOwnDeliversCommitsAndKeepsDeadLetters(t *testing.T) {
	t.Parallel()
	broker := pushkatest.NewBroker(t)
	broker.Produce("orders", "alice", "good")
	broker.Produce("orders", "alice", "bad")
	var handled []string
	consumer, err := pushka.NewTyped(broker.Config("billing", "orders"), pushka.KeyValue(pushka.Bytes, pushka.String),
		func(_ context.Context, order pushka.Typed[[]byte, string]) error {
			if order.Value == "bad" {
				return pushka.Permanent(errors.New("refused"))
			}
			handled = append(handled, string(order.Key)+": "+order.Value)
			return nil
		})
	require.NoError(t, err)
	stop := broker.Run(consumer)
	broker.AwaitCommit("billing", "orders")
	require.NoError(t, stop())

	assert.Equal(t, []string{"alice: good"}, handled)
	assert.Equal(t, map[int32]int64{0: 2}, broker.Committed("billing", "orders"))
	assert.Equal(t, "bad", string(broker.AwaitRecords("pushka.dead.billing", 1)[0].Value))
}
