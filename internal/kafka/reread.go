package kafka

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// reread fetches again what is parked behind the main reader, a fetch per
// partition in turn. It has a client of its own, because the main one's
// connection may be waiting for new records.
func (s *session) reread(ctx context.Context) {
	var cl *client
	for ctx.Err() == nil {
		busy := false
		for _, p := range s.partitions() {
			from, by, wanted := p.wanted()
			if !wanted {
				continue
			}
			var err error
			if cl == nil {
				if cl, err = s.cfg.connect(); err != nil {
					return // New has made the same client
				}
				defer cl.close()
			}
			if busy = true; !s.fetchAndFeed(ctx, cl, p, from, by) {
				sleep(ctx, retryInterval)
			}
		}
		if !busy {
			select {
			case <-s.rereads:
			case <-ctx.Done():
			}
		}
	}
}

// wanted says from where the partition should be read again now, if at all.
func (p *partition) wanted() (from int64, by reader, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	from, ok = p.ledger.Wanted()
	switch {
	case !ok || from >= p.cursor || p.leaving.Load():
		return 0, 0, false
	case from == p.ledger.Oldest():
		return from, urgentRereader, true
	}
	return from, rereader, !p.paused.Load()
}

// fetchAndFeed reports whether it got any further.
func (s *session) fetchAndFeed(ctx context.Context, cl *client, p *partition, from int64, by reader) bool {
	defer s.sink.Flush()
	read, logStart, err := s.fetch(ctx, cl, p, from)
	if err != nil {
		s.problems.report("fetch "+p.topic, err)
		return false
	}
	if from < logStart {
		p.passExpired(from, logStart, by)
		return true
	}
	return p.feed(read, by, s.sink.Budget()) > from
}

// fetch reads from an offset without waiting for records. If the log now starts
// after that offset, it returns only where.
func (s *session) fetch(ctx context.Context, cl *client, p *partition, from int64) (read stretch, start int64, err error) {
	info := s.topics.Load().topics[p.topic]
	rp := kmsg.NewFetchRequestTopicPartition()
	rp.Partition, rp.FetchOffset = p.partition, from
	req := kmsg.NewPtrFetchRequest()
	req.MaxBytes, rp.PartitionMaxBytes = s.fetchSize.limits()
	if req.SessionEpoch = -1; !s.cfg.Settings.ReadUncommitted {
		req.IsolationLevel = 1
	}
	req.Topics = []kmsg.FetchRequestTopic{{Topic: p.topic, TopicID: p.binding.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{rp}}}
	resp, err := ask[*kmsg.FetchResponse](ctx, cl, cl.Broker(int(info.leaders[p.partition])), req)
	if err != nil {
		return read, 0, err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return read, 0, fmt.Errorf("fetching %s: %w (error code %d)", p, errUnanswered, resp.ErrorCode)
	}
	answer := &resp.Topics[0].Partitions[0]
	if answer.ErrorCode == kerr.OffsetOutOfRange.Code {
		starts, err := cl.listOffsets(ctx, []topicPartition{p.topicPartition}, logStart, false)
		return stretch{from: from, next: from}, starts[p.topicPartition], err
	}
	fp, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		Topic: p.topic, Partition: p.partition, Offset: from, IsolationLevel: s.isolation(),
	}, answer, decompressor, s.fetchSize.measure)
	if fp.Err != nil {
		return read, 0, fmt.Errorf("fetching %s: %w", p, explain(fp.Err))
	}
	s.fetchSize.adjust(s.sink.Budget())
	return stretch{fp.Records, from, max(next, from)}, 0, nil
}

var decompressor = kgo.DefaultDecompressor()
