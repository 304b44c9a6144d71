package pushka_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pushka/pushka"
	"github.com/pushka/pushka/internal/testkit"
)

func TestSmoke(t *testing.T) {
	k := testkit.NewKafka(t)
	topic, group := k.Topic(4), testkit.Unique("g")
	k.Fill(topic, 0, 200000, 1000)
	var audit testkit.Audit
	c, err := pushka.New(k.Config(group, topic), func(_ context.Context, r *pushka.Record) error { audit.Note(r.Key, r.Value); return nil })
	require.NoError(t, err)
	stop := k.Run(c)
	k.AwaitCommit(group, topic)
	require.NoError(t, stop())
	audit.Check(t, 200000, 0)
}
