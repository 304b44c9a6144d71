// Package rabbitmq lets Pushka read RabbitMQ's classic and quorum queues. Import it
// for its effect, and give an amqp:// or amqps:// URL as the broker:
//
//	import _ "github.com/pushka/pushka/source/rabbitmq"
//
// A topic is a queue that exists, and a group is its competing consumers.
package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pushka/pushka/internal/contract"
	"github.com/pushka/pushka/internal/lease"
	"github.com/pushka/pushka/internal/refuse"
	"github.com/pushka/pushka/source"
)

const (
	longestName     = 255
	defaultPrefetch = "1000"
)

var names = refuse.Names{Illegal: regexp.MustCompile(`\pC`), Longest: longestName, Hint: "a queue's name: use up to 255 bytes of text"}

func init() {
	lease.Register("rabbitmq", lease.Driver{
		Dial: dial, Parameters: []string{"prefetch"}, CheckTopic: names.Check,
		DeadLetterTopic: func(name string) string { return names.Legal(contract.OwnPrefix + "dead." + name) },
		OwnPrefixes:     []string{"amq.rabbitmq."}, // the broker's direct replies
		Reserves:        reserves, IDHeader: messageIDHeader,
	})
}

// conn implements lease.Conn. The client's own recovery stays off: it numbers
// deliveries from 1 again, so a late acknowledgement would remove another record.
type conn struct {
	amqp       *amqp.Connection
	socket     net.Conn
	lease      time.Duration
	prefetch   int             // of a window that cannot change
	publishers chan *publisher // idle ones, and a nil for each that may yet be opened

	locked string  // the queue whose lock it holds
	reader *reader // may be nil
}

func dial(ctx context.Context, a lease.Address) (lease.Conn, error) {
	tlsConfig, err := a.TLS()
	if err != nil {
		return nil, err
	}
	prefetch, err := strconv.ParseUint(cmp.Or(a.Parameters.Get("prefetch"), defaultPrefetch), 10, 16)
	if err != nil || prefetch == 0 {
		return nil, errors.New("prefetch must be a number from 1 to 65535")
	}
	dialer := &lease.Dialer{Context: ctx}
	defer dialer.Done()
	password, _ := a.User.Password()
	config := amqp.Config{
		Vhost: cmp.Or(a.Path, "/"), TLSClientConfig: tlsConfig, Dial: dialer.Dial, Properties: amqp.NewConnectionProperties(),
		SASL: []amqp.Authentication{&amqp.PlainAuth{Username: a.User.Username(), Password: password}},
		// The broker gives up on a connection after two or three missed heartbeats.
		Heartbeat: max(a.Lease/3, time.Second),
	}
	if a.User == nil {
		config.SASL = []amqp.Authentication{&amqp.PlainAuth{Username: "guest", Password: "guest"}}
		if a.Parameters.Has("cert") {
			config.SASL = []amqp.Authentication{&amqp.ExternalAuth{}}
		}
	}
	config.Properties.SetClientConnectionName("Pushka")
	c := &conn{lease: a.Lease, prefetch: int(prefetch), publishers: make(chan *publisher, publishersAtOnce)}
	for range publishersAtOnce {
		c.publishers <- nil
	}
	if c.amqp, err = amqp.DialConfig(a.String(), config); err != nil {
		return nil, err
	}
	c.socket = dialer.Conn
	return c, nil
}

// within ends the connection if a call outlasts ctx by a second: the client's calls take
// no context. To end a sound one could lose the acknowledgements that are on their way.
func (c *conn) within(ctx context.Context, call func() error) error {
	returned := make(chan struct{})
	defer close(returned)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-returned:
		case <-time.After(time.Second):
			_ = c.socket.Close()
		}
	})()
	return call()
}

// onChannel calls use with a channel of its own, since any refusal closes one.
func (c *conn) onChannel(ctx context.Context, use func(*amqp.Channel) error) error {
	return c.within(ctx, func() error {
		channel, err := c.amqp.Channel()
		if err != nil {
			return err
		}
		defer channel.Close()
		return use(channel)
	})
}

// inspect changes nothing.
func (c *conn) inspect(ctx context.Context, name string) (queue amqp.Queue, err error) {
	err = c.onChannel(ctx, func(channel *amqp.Channel) (err error) {
		queue, err = channel.QueueDeclarePassive(name, false, false, false, false, nil)
		return err
	})
	if hasCode(err, amqp.NotFound) {
		return queue, fmt.Errorf("%w: queue %q does not exist, or its node is down", source.ErrNotFound, name)
	}
	return queue, err
}

// declareClassic makes a durable classic queue with no limits, and fails if one of that name is any other.
func (c *conn) declareClassic(ctx context.Context, name string) (refused bool, err error) {
	err = c.onChannel(ctx, func(channel *amqp.Channel) error {
		_, err := channel.QueueDeclare(name, true, false, false, false, amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeClassic})
		return err
	})
	return hasCode(err, amqp.PreconditionFailed) || hasCode(err, amqp.AccessRefused), err
}

func hasCode(err error, code int) bool {
	refusal, ok := errors.AsType[*amqp.Error](err)
	return ok && refusal.Code == code
}

// Ping relies on the heartbeats.
func (c *conn) Ping(context.Context) error {
	if c.Broken() {
		return amqp.ErrClosed
	}
	return nil
}

func (c *conn) Broken() bool { return c.amqp.IsClosed() }

// Close returns the reader's messages before the lock is freed.
func (c *conn) Close(ctx context.Context) {
	_ = c.within(ctx, func() error {
		if c.reader != nil {
			c.reader.close(ctx)
		}
		return c.amqp.Close()
	})
}

func (c *conn) Join(ctx context.Context, claim lease.Claim, start source.Position) error {
	if _, isTime := start.Time(); isTime {
		return refuse.Field("start", "a queue has only one position, so it cannot start at a time; remove it")
	}
	_, err := c.inspect(ctx, claim.Topic)
	return err
}

// Lock declares an exclusive queue, which lasts as long as its connection. That
// holds for any kind of queue, as an exclusive consumer does not.
func (c *conn) Lock(ctx context.Context, claim lease.Claim) (bool, error) {
	if c.locked == claim.Topic {
		return !c.Broken(), c.Ping(ctx)
	}
	err := c.onChannel(ctx, func(channel *amqp.Channel) error {
		_, err := channel.QueueDeclare(names.Legal(contract.OwnPrefix+"lock."+claim.Topic), false, false, true, false, nil)
		return err
	})
	if hasCode(err, amqp.ResourceLocked) {
		return false, nil
	} else if err == nil {
		c.locked = claim.Topic
	}
	return err == nil, err
}

func (c *conn) Progress(ctx context.Context, claim lease.Claim) (lease.Progress, error) {
	queue, err := c.inspect(ctx, claim.Topic)
	return lease.Progress{Committed: -1, End: -1, Waiting: int64(queue.Messages)}, err
}

func (*conn) Seek(context.Context, lease.Claim, source.Seek) (int64, error) {
	return 0, refuse.Field("seek", "a queue has only one position, and deletes what is finished")
}
