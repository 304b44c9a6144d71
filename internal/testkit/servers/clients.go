package servers

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/redis/go-redis/v9"
)

// KeyHeader is where a Client puts keys.
const KeyHeader = "customer"

// Message has no key if Key is empty.
type Message struct {
	Key   string
	Value []byte
}

// Client sets up and inspects a server with its vendor's library, and none of Pushka.
// Each call has a connection of its own, so a restart does not concern it.
type Client interface {
	Create(ctx context.Context, topic string) error
	// Publish returns when the server has stored all.
	Publish(ctx context.Context, topic string, messages []Message) error
	// Unacknowledged counts what a group has not acknowledged. RabbitMQ leaves out what is on loan.
	Unacknowledged(ctx context.Context, topic, group string) (int64, error)
}

// NATSClient is a URL. A stream takes the subject of its name.
type NATSClient string

// Use calls use with a connection.
func (c NATSClient) Use(use func(jetstream.JetStream) error) error {
	conn, err := nats.Connect(string(c), nats.Timeout(time.Minute))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(time.Minute))
	if err != nil {
		return err
	}
	return use(js)
}

// Create implements Client.
func (c NATSClient) Create(ctx context.Context, topic string) error {
	return c.Use(func(js jetstream.JetStream) error {
		_, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: topic, Subjects: []string{topic}})
		return err
	})
}

// Publish implements Client.
func (c NATSClient) Publish(ctx context.Context, topic string, messages []Message) error {
	return c.Use(func(js jetstream.JetStream) error {
		for chunk := range slices.Chunk(messages, 1000) {
			for i, m := range chunk {
				msg := &nats.Msg{Subject: topic, Data: m.Value}
				if m.Key != "" {
					msg.Header = nats.Header{KeyHeader: {m.Key}}
				}
				var err error
				if i < len(chunk)-1 {
					err = js.Conn().PublishMsg(msg)
				} else {
					_, err = js.PublishMsg(ctx, msg)
				}
				if err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// Unacknowledged implements Client.
func (c NATSClient) Unacknowledged(ctx context.Context, topic, group string) (n int64, _ error) {
	err := c.Use(func(js jetstream.JetStream) error {
		consumer, err := js.Consumer(ctx, topic, group)
		if err == nil {
			n = int64(consumer.CachedInfo().NumPending) + int64(consumer.CachedInfo().NumAckPending)
		}
		return err
	})
	return n, err
}

// RedisClient is a URL.
type RedisClient string

// Use calls use with a connection.
func (c RedisClient) Use(use func(*redis.Client) error) error {
	options, err := redis.ParseURL(string(c) + "?read_timeout=1m")
	if err != nil {
		return err
	}
	client := redis.NewClient(options)
	defer client.Close()
	return use(client)
}

// Create implements Client.
func (c RedisClient) Create(ctx context.Context, topic string) error {
	return c.Use(func(client *redis.Client) error { return client.XGroupCreateMkStream(ctx, topic, "maker", "$").Err() })
}

// Publish implements Client.
func (c RedisClient) Publish(ctx context.Context, topic string, messages []Message) error {
	return c.Use(func(client *redis.Client) error {
		for chunk := range slices.Chunk(messages, 1000) {
			pipe := client.Pipeline()
			for _, m := range chunk {
				fields := []any{"value", m.Value}
				if m.Key != "" {
					fields = append(fields, KeyHeader, m.Key)
				}
				pipe.XAdd(ctx, &redis.XAddArgs{Stream: topic, Values: fields})
			}
			if _, err := pipe.Exec(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

// Unacknowledged implements Client.
func (c RedisClient) Unacknowledged(ctx context.Context, topic, group string) (n int64, _ error) {
	err := c.Use(func(client *redis.Client) error {
		groups, err := client.XInfoGroups(ctx, topic).Result()
		for _, g := range groups {
			if g.Name == group {
				n = g.Pending + max(g.Lag, -g.Lag) // -1 is unknown
				return nil
			}
		}
		return errors.Join(err, errors.New("there is no such group"))
	})
	return n, err
}

// RabbitMQClient makes durable queues of one type.
type RabbitMQClient struct{ URL, QueueType string }

// Use calls use with a channel.
func (c RabbitMQClient) Use(use func(*amqp.Channel) error) error {
	conn, err := amqp.Dial(c.URL)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer time.AfterFunc(5*time.Minute, func() { _ = conn.CloseDeadline(time.Now()) }).Stop() // its calls have no time limit
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	return use(channel)
}

// Create implements Client.
func (c RabbitMQClient) Create(_ context.Context, topic string) error {
	return c.Use(func(channel *amqp.Channel) error {
		_, err := channel.QueueDeclare(topic, true, false, false, false, amqp.Table{amqp.QueueTypeArg: c.QueueType})
		return err
	})
}

// Publish implements Client.
func (c RabbitMQClient) Publish(_ context.Context, topic string, messages []Message) error {
	return c.Use(func(channel *amqp.Channel) error {
		if err := channel.Confirm(false); err != nil {
			return err
		}
		confirmations := make([]*amqp.DeferredConfirmation, len(messages))
		for i, m := range messages {
			p := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: m.Value}
			if m.Key != "" {
				p.Headers = amqp.Table{KeyHeader: m.Key}
			}
			var err error
			if confirmations[i], err = channel.PublishWithDeferredConfirm("", topic, false, false, p); err != nil {
				return err
			}
		}
		if slices.ContainsFunc(confirmations, func(c *amqp.DeferredConfirmation) bool { return !c.Wait() }) {
			return errors.New("the broker refused a message")
		}
		return nil
	})
}

// Unacknowledged implements Client.
func (c RabbitMQClient) Unacknowledged(_ context.Context, topic, _ string) (n int64, _ error) {
	err := c.Use(func(channel *amqp.Channel) error {
		queue, err := channel.QueueDeclarePassive(topic, false, false, false, false, nil)
		n = int64(queue.Messages)
		return err
	})
	return n, err
}
