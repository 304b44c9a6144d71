package kafka

import (
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pushka/pushka/internal/kafka/ackmap"
	"github.com/pushka/pushka/source"
)

// Config is a source's settings, checked and filled in.
type Config struct {
	Cluster
	Group        string
	Selectors    []Selector
	Exclude      func(topic string) bool // from patterns; may be nil
	Start        source.Position
	DrainTimeout time.Duration
	DeadLetter   DeadLetter
	Replies      *Replies             // nil unless handlers reply
	OnAssigned   func([]source.Place) // may move the offsets
	OnRevoked    func([]source.Place)
	Logger       *slog.Logger
}

// Selector picks topics, and says how their partitions are worked.
type Selector struct {
	Name       string
	Pattern    *regexp.Regexp // instead of Name; anchored
	Partitions []int32        // assigned by hand; if one selector has them, all do

	Order          ackmap.Order
	Concurrency    int
	CommitInterval time.Duration
	MaxUncommitted int
}

// DeadLetter says where records go once their attempts are spent.
type DeadLetter struct {
	Topic    string
	Discard  bool
	Expected bool // check the topic in Prepare, not at the first dead letter
}

// Replies says how handlers' replies are written.
type Replies struct {
	Topic           string // of those that name none
	TransactionalID string
}

func (c *Config) manual() bool { return len(c.Selectors[0].Partitions) > 0 }

// selectorFor returns the selector that names a topic, or else the first whose
// pattern matches it, or else nil.
func (c *Config) selectorFor(topic string, internal bool) *Selector {
	i := slices.IndexFunc(c.Selectors, func(s Selector) bool { return s.Name == topic })
	if i >= 0 {
		return &c.Selectors[i]
	}
	i = slices.IndexFunc(c.Selectors, func(s Selector) bool { return s.Pattern != nil && s.Pattern.MatchString(topic) })
	if i < 0 || internal || c.excludes(topic) {
		return nil
	}
	return &c.Selectors[i]
}

func (c *Config) excludes(topic string) bool {
	return strings.HasPrefix(topic, OwnTopicPrefix) || topic == c.DeadLetter.Topic || c.Replies != nil && topic == c.Replies.Topic ||
		c.Exclude != nil && c.Exclude(topic)
}

// groupOptions make a client a member of the group.
func (c *Config) groupOptions() []kgo.Opt {
	s := c.Settings
	opts := []kgo.Opt{
		kgo.ConsumerGroup(c.Group),
		kgo.DisableAutoCommit(),
		// The group must wait out a drain and the commit after it.
		kgo.RebalanceTimeout(max(s.RebalanceTimeout, c.DrainTimeout+s.RequestTimeout+2*partingTimeout)),
	}
	if s.ServerSideAssignor {
		opts = append(opts, kgo.ServerSideBalancer())
	}
	return opts
}
