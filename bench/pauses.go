package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// aftermath outlasts a fetch that waits for 10 s. It also puts the leave midway between two
// heartbeats, by which the other member hears of it: they are 3 s apart.
const aftermath = 10_500 * time.Millisecond

// pauses measures how long records wait for a node to start, and for a second one to join and leave.
func (h *harness) pauses(ctx context.Context) error {
	heading("Start-up and rebalances, at 1,000 records a second", "Pusher", "Start to first record, s", "Longest wait at a join, s", "At a leave, s")
	var d delays
	receiver, err := startReceiver(d.answer)
	if err != nil {
		return err
	}
	defer receiver.stop()
	eager := func(j job) contender { // as the peer is by default
		j.fields = object{"kafka": object{"partition.assignment.strategy": "range"}}
		c := h.service(j)
		c.name += ", range assignor"
		return c
	}
	for _, pusher := range append(unlessAlone(h, h.service, h.coldPeer), eager) {
		if err := h.whileLive(ctx, func(t topic) error {
			return h.timePauses(ctx, pusher(job{topic: t, url: receiver.url()}), receiver, &d)
		}); err != nil {
			return err
		}
	}
	return nil
}

func (h *harness) timePauses(ctx context.Context, c contender, receiver *countingReceiver, d *delays) error {
	group, before, started := newGroup(), receiver.accepted.Load(), time.Now()
	_, stop, err := c.start(ctx, group)
	if err != nil {
		return err
	}
	defer stop()
	firstErr := receiver.await(ctx, int(before)+1)
	first := time.Since(started)
	if err := cmp.Or(firstErr, d.settle(ctx)); err != nil {
		return err
	}
	second, stopSecond, err := c.start(ctx, group)
	if err != nil {
		return err
	}
	defer stopSecond()
	joining, err := h.longestWait(ctx, group, 2, d)
	if err != nil {
		return err
	}
	second.terminate()
	leaving, err := h.longestWait(ctx, group, 1, d)
	if err == nil {
		fmt.Printf("| %s | %.2f | %.2f | %.2f |\n", c.name, first.Seconds(), joining, leaving)
	}
	return err
}

// longestWait is the worst delay, in seconds, until a while after so many members have partitions.
func (h *harness) longestWait(ctx context.Context, group string, members int, d *delays) (float64, error) {
	if err := await(ctx, func() (bool, error) {
		groups, err := h.admin.DescribeGroups(ctx, group)
		described := groups[group]
		return described.State == "Stable" && len(described.Members) == members && !slices.ContainsFunc(described.Members, func(m kadm.DescribedGroupMember) bool {
			assigned, ok := m.Assigned.AsConsumer()
			return !ok || len(assigned.Topics) == 0
		}), err
	}); err != nil {
		return 0, err
	}
	err := sleep(ctx, aftermath)
	millis := d.take()
	if len(millis) < int(aftermath.Milliseconds())*9/10 {
		return 0, cmp.Or(err, fmt.Errorf("only %d records arrived around a rebalance", len(millis)))
	}
	return slices.Max(millis) / 1e3, err
}
