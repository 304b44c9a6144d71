package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// createTopic makes a topic with one partition and the broker's default
// replication. One that exists is left as it is.
func (c *client) createTopic(ctx context.Context, topic string, config map[string]string) error {
	t := kmsg.NewCreateTopicsRequestTopic()
	t.Topic, t.NumPartitions, t.ReplicationFactor = topic, 1, -1
	for name, value := range config {
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics = append(req.Topics, t)
	resp, err := ask[*kmsg.CreateTopicsResponse](ctx, c, c, req)
	if err != nil {
		return err
	}
	for _, created := range resp.Topics {
		if err := refusal(created.ErrorCode); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			if created.ErrorMessage != nil {
				return fmt.Errorf("%w (%s)", err, *created.ErrorMessage)
			}
			return err
		}
	}
	return nil
}

// topicConfig returns those of a topic's settings that the broker will tell.
func (c *client) topicConfig(ctx context.Context, topic string, names ...string) map[string]string {
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, ConfigNames: names}}
	config := map[string]string{}
	if resp, err := ask[*kmsg.DescribeConfigsResponse](ctx, c, c, req); err == nil {
		for _, resource := range resp.Resources {
			for _, entry := range resource.Configs {
				if entry.Value != nil {
					config[entry.Name] = *entry.Value
				}
			}
		}
	}
	return config
}
