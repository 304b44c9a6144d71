package service

import (
	"fmt"
	"strings"
	"sync"

	"github.com/pushka/pushka/internal/kafka"
	"github.com/pushka/pushka/source"
)

// Produce is kafka.Producer's, for the topics that callers may write. An empty
// broker is the only one. It works through a drain, since receivers may produce.
func (s *Service) Produce(broker, topic string, records []source.Record) ([]kafka.Outcome, error) {
	b, err := s.broker(broker)
	switch {
	case err != nil:
		return nil, err
	case strings.HasPrefix(topic, kafka.OwnTopicPrefix):
		return nil, fmt.Errorf("%w to %s* topics, which are Pushka's own; choose another", kafka.ErrWriteDenied, kafka.OwnTopicPrefix)
	case s.cfg.Excludes != nil && s.cfg.Excludes(topic):
		return nil, fmt.Errorf("%w to %.250q, which is not among the service's --allow-topic; choose one that is, or have it added", kafka.ErrWriteDenied, topic)
	}
	return b.producer.Produce(topic, records)
}

func (s *Service) closeProducers() {
	var closing sync.WaitGroup
	for _, b := range s.brokers {
		closing.Go(b.producer.Close)
	}
	closing.Wait()
}
