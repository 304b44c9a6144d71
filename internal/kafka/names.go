package kafka

import (
	"crypto/sha256"
	"fmt"
	"regexp"

	"github.com/pushka/pushka/source"
)

// OwnTopicPrefix begins the names of Pushka's own topics, which no pattern matches.
const OwnTopicPrefix = "pushka."

// ClusterPrefix begins the names of a cluster's topics and group. They hold every
// subscription's secrets, so no subscription may name them.
const ClusterPrefix = OwnTopicPrefix + "cluster."

const maxTopicName = 249

var illegalInTopic = regexp.MustCompile(`[^a-zA-Z0-9._-]`)

// CheckTopicName refuses what Kafka would, as an error of field.
func CheckTopicName(field, name string) error {
	if name == "" || name == "." || name == ".." || len(name) > maxTopicName || illegalInTopic.MatchString(name) {
		return source.Invalid(field, "%.60q is not a topic name: use up to %d letters, digits, '.', '_' and '-'", name, maxTopicName)
	}
	return nil
}

// DeadLetterTopic is the default for a subscription or group of any name. One
// that no topic could have is made legal, and kept apart from others by a hash.
func DeadLetterTopic(name string) string {
	topic := OwnTopicPrefix + "dead." + name
	if CheckTopicName("", topic) == nil {
		return topic
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.200s-%x", illegalInTopic.ReplaceAllString(topic, "-"), sum[:4])
}
