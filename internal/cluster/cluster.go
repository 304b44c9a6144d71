// Package cluster joins nodes through Kafka alone. A compacted topic holds their
// subscriptions, a short-lived one carries their calls to each other, and a
// consumer group elects the one that does what must not be done twice.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"sync"
	"time"

	"github.com/pushka/pushka/internal/kafka"
)

const stepDownTime = 2 * time.Minute

// Config says which cluster to join, and as whom.
type Config struct {
	Kafka  kafka.Cluster
	Name   string
	Node   string
	Codec  Codec
	Logger *slog.Logger
}

// Member is a node's service, as its cluster sees it.
type Member interface {
	// Changed says that a stored subscription is not what it was. It must not block.
	Changed(name string)
	// SetLeading(false) returns when the leader's work has stopped.
	SetLeading(leading bool)
	// Answer replies to another node's call. ctx lasts until that call is ended.
	Answer(ctx context.Context, request []byte) (reply []byte)
}

// Cluster is one node's place in a cluster. It must be closed.
type Cluster struct {
	*Store
	*Calls
	logger *slog.Logger
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9-]{0,99}$`)

// CheckName refuses a name that could make one cluster's topic another's.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%.60q must be up to 100 letters, digits and '-'", name)
	}
	return nil
}

// New does no I/O.
func New(cfg Config) (*Cluster, error) {
	topic := kafka.ClusterPrefix + cfg.Name
	// Segments roll daily, so that compaction soon removes a secret that was replaced.
	subscriptions, err := cfg.Kafka.Journal(topic, map[string]string{"cleanup.policy": "compact", "segment.ms": "86400000", "max.message.bytes": "4194304"})
	if err != nil {
		return nil, err
	}
	calls, err := cfg.Kafka.Journal(topic+".calls", map[string]string{
		"cleanup.policy": "delete", "retention.ms": "600000", "segment.ms": "600000", "max.message.bytes": "8388608",
	})
	if err != nil {
		subscriptions.Close()
		return nil, err
	}
	return &Cluster{newStore(subscriptions, cfg), newCalls(calls, cfg), cfg.Logger}, nil
}

// Close releases its connections.
func (c *Cluster) Close() {
	c.Store.journal.Close()
	c.Calls.journal.Close()
}

// Run takes part in the cluster until ctx ends, through any failure of Kafka.
func (c *Cluster) Run(ctx context.Context, member Member) {
	var parts sync.WaitGroup
	defer parts.Wait()
	parts.Go(func() { c.Follow(ctx, member.Changed) })
	parts.Go(func() { c.serve(ctx, member.Answer) })
	select {
	case <-c.loaded:
	case <-ctx.Done():
		return
	}
	election := trouble{logger: c.logger}
	election.report(c.Store.journal.Campaign(ctx, stepDownTime, member.SetLeading, election.report))
}

// Ready says why the node cannot take requests, if it cannot.
func (c *Cluster) Ready() error {
	if !isClosed(c.loaded) || !isClosed(c.joined) || c.Store.trouble.current() != nil || c.Calls.trouble.current() != nil {
		return errors.New("the node is out of touch with its cluster; the log says why")
	}
	return nil
}
