package kafka

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pushka/pushka/internal/contract"
)

// Campaign stands for the lead of a group until ctx ends. The leader is the
// member that is assigned the journal's partition. The group waits for a call of
// setLeading(false), for up to stepDown, before it names another.
func (j *Journal) Campaign(ctx context.Context, stepDown time.Duration, setLeading func(bool), report func(error)) error {
	follow := func(leading bool) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			if leading {
				report(nil)
			}
			if slices.Contains(partitions[j.name.topic], 0) {
				setLeading(leading)
			}
		}
	}
	group := Config{Cluster: *j.client.cluster, Subscription: contract.Subscription{Group: j.name.topic, DrainTimeout: stepDown}}
	member, err := group.connect(append(group.groupOptions(), kgo.Balancers(kgo.CooperativeStickyBalancer()),
		kgo.OnPartitionsAssigned(follow(true)), kgo.OnPartitionsRevoked(follow(false)), kgo.OnPartitionsLost(follow(false)),
		kgo.WithHooks(onGroupError(func(err error) { report(fmt.Errorf("group %q: %w", group.Group, explain(err))) })))...)
	if err != nil {
		return err
	}
	defer member.close()
	member.PauseFetchTopics(j.name.topic)
	member.AddConsumeTopics(j.name.topic)
	<-ctx.Done()
	return nil
}
