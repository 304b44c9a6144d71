package kafka

import (
	"regexp"

	"github.com/pushka/pushka/internal/contract"
	"github.com/pushka/pushka/internal/refuse"
)

// ClusterPrefix begins the names of a cluster's topics and group. They hold every
// subscription's secrets, so no subscription may name them.
const ClusterPrefix = contract.OwnPrefix + "cluster."

var names = refuse.Names{
	Illegal: regexp.MustCompile(`[^a-zA-Z0-9._-]|^\.\.?$`), Longest: 249,
	Hint: "a topic name: use up to 249 letters, digits, '.', '_' and '-'",
}

// CheckTopicName refuses what Kafka would, as an error of field.
func CheckTopicName(field, name string) error { return names.Check(field, name) }

// DeadLetterTopic is the default for a subscription or group of any name.
func DeadLetterTopic(name string) string { return names.Legal(contract.OwnPrefix + "dead." + name) }
