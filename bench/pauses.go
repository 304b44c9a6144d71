package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// rebalanceWindow outlasts a rebalance: members hear of its two rounds by heartbeats, 3 s apart.
const rebalanceWindow = 8 * time.Second

// pauses measures how long records wait for a node to start, and for a second one to join and leave.
func (h *harness) pauses(ctx context.Context) error {
	heading("Start-up and rebalances, at 1,000 records a second", "Pusher", "Start to first record, s", "Longest wait at a join, s", "At a leave, s")
	var d delays
	receiver, err := startReceiver(d.answer)
	if err != nil {
		return err
	}
	defer receiver.stop()
	for _, pusher := range unlessAlone(h, h.service, h.coldPeer) {
		if err := h.whileLive(ctx, func(t topic) error {
			return timePauses(ctx, pusher(job{topic: t, url: receiver.url()}), receiver, &d)
		}); err != nil {
			return err
		}
	}
	return nil
}

func timePauses(ctx context.Context, c contender, receiver *countingReceiver, d *delays) error {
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
	joinErr := sleep(ctx, rebalanceWindow)
	joining := d.take()
	second.terminate()
	leaveErr := sleep(ctx, rebalanceWindow)
	leaving := d.take()
	if arrived, written := len(joining)+len(leaving), 2*int(rebalanceWindow.Milliseconds()); arrived < written-100 {
		return cmp.Or(joinErr, leaveErr, fmt.Errorf("%s: %d of %d records have arrived", c.name, arrived, written))
	}
	fmt.Printf("| %s | %.2f | %.2f | %.2f |\n", c.name, first.Seconds(), slices.Max(joining)/1e3, slices.Max(leaving)/1e3)
	return nil
}
