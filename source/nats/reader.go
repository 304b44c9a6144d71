package nats

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pushka/pushka/internal/lease"
)

// reader implements lease.Reader and lease.Leaser.
type reader struct {
	*puller
	claim   lease.Claim
	ackWait time.Duration
	// gapless says that the group is owed every sequence number, so one that is left out has expired.
	gapless bool

	// These are the fetching goroutine's, and Close's after it.
	highest  int64  // offset ever delivered
	delivery uint64 // the latest one's number
	fresh    []lease.Message
	withheld map[int64]lease.Message // not passed on, since older ones may be missing
	recovery *recovery               // nil once it is over
}

// recovery gathers what an earlier owner left pending. The server returns that when
// its AckWait has passed, and newer records until then, which must wait.
type recovery struct {
	boundary int64     // the highest offset that can be among it
	allDue   time.Time // by when all of it can be had
	batch    int
	renewed  time.Time
}

const (
	recoveryPause        = 100 * time.Millisecond
	largestRecoveryBatch = 1024
)

var errMissedDelivery = errors.New("a record went astray, or to another program that reads as this group; stop that, or set order to none")

func (c *conn) Read(ctx context.Context, claim lease.Claim) (lease.Reader, error) {
	g, err := c.group(ctx, claim)
	if err != nil {
		return nil, err
	}
	stream := g.stream.CachedInfo()
	r := &reader{
		claim: claim, ackWait: g.Config.AckWait, highest: int64(g.Delivered.Stream), delivery: g.Delivered.Consumer, withheld: map[int64]lease.Message{},
		gapless: claim.Exclusive && g.Config.FilterSubject == "" && stream.Config.Retention == jetstream.LimitsPolicy && stream.Config.MaxMsgsPerSubject <= 0,
	}
	if claim.Exclusive && g.NumAckPending > 0 {
		r.recovery = &recovery{boundary: r.highest, allDue: time.Now().Add(r.ackWait + time.Second), batch: 1, renewed: time.Now()}
	}
	c.parting = func(ctx context.Context) { _ = r.Release(ctx, r.withheldReceipts()) }
	// The stream's time of birth tells it from an earlier one of its name.
	r.puller, err = c.newPuller(g.ConsumerInfo, claim.Key, claim.Digest(stream.Created.UnixNano())+"-0-")
	return r, err
}

func (r *reader) Fetch(ctx context.Context, want lease.Want, add func([]lease.Message)) error {
	if r.recovery != nil {
		return r.recover(ctx, want, add)
	}
	err := r.pull(ctx, want, func(a arrival) {
		if inSequence := r.note(a); r.claim.Exclusive && (!inSequence || len(r.withheld) > 0) {
			r.withheld[a.Offset] = a.Message
		} else {
			r.fresh = append(r.fresh, a.Message)
		}
	}, func() {
		if len(r.fresh) > 0 {
			add(r.fresh)
			clear(r.fresh)
			r.fresh = r.fresh[:0]
		}
	})
	if len(r.withheld) > 0 {
		return errMissedDelivery
	}
	return err
}

// note reports whether no delivery was missed before this one.
func (r *reader) note(a arrival) (inSequence bool) {
	if inSequence = a.delivery == r.delivery+1; r.gapless && inSequence {
		r.claim.Expired(a.Offset - r.highest - 1)
	}
	r.highest, r.delivery = max(r.highest, a.Offset), a.delivery
	return inSequence
}

// recover makes one pull. When nothing is pending elsewhere, or the rest will not
// come, it passes on all that it has, in order.
func (r *reader) recover(ctx context.Context, want lease.Want, add func([]lease.Message)) error {
	state := r.recovery
	allDue, old := time.Now().After(state.allDue), 0
	want.More = state.batch
	err := r.pull(ctx, want, func(a arrival) {
		r.note(a)
		if r.withheld[a.Offset] = a.Message; a.Offset <= state.boundary {
			old++
		}
	}, func() {})
	if err != nil {
		return err
	}
	info, err := r.consumerInfo(ctx, r.claim)
	if err != nil {
		return err
	}
	missing := info.NumAckPending - len(r.withheld)
	if missing <= 0 || allDue && old == 0 {
		add(slices.SortedFunc(maps.Values(r.withheld), func(a, b lease.Message) int { return cmp.Compare(a.Offset, b.Offset) }))
		r.withheld, r.recovery = map[int64]lease.Message{}, nil
		return nil
	}
	if state.batch = max(min(2*old, missing, largestRecoveryBatch), 1); old == 0 {
		lease.Sleep(ctx, recoveryPause)
	}
	if time.Since(state.renewed) < r.ackWait/4 {
		return nil
	}
	state.renewed = time.Now()
	return r.Renew(ctx, r.withheldReceipts())
}

func (r *reader) withheldReceipts() (receipts []lease.Receipt) {
	for _, m := range r.withheld {
		receipts = append(receipts, lease.Receipt{Token: m.Token})
	}
	return receipts
}

var ack, inProgress, nak = []byte("+ACK"), []byte("+WPI"), []byte("-NAK")

func (r *reader) Lease() time.Duration { return r.ackWait }

func (r *reader) Ack(ctx context.Context, receipts []lease.Receipt) error {
	return r.answer(ctx, receipts, ack)
}

func (r *reader) Renew(ctx context.Context, receipts []lease.Receipt) error {
	return r.answer(ctx, receipts, inProgress)
}

func (r *reader) Release(ctx context.Context, receipts []lease.Receipt) error {
	return r.answer(ctx, receipts, nak)
}

// answer waits for the server to confirm the last, which it takes after the others.
func (r *reader) answer(ctx context.Context, receipts []lease.Receipt, word []byte) (err error) {
	for i := 0; i < len(receipts) && err == nil; i++ {
		if i < len(receipts)-1 {
			err = r.nc.Publish(receipts[i].Token, word)
		} else {
			_, err = r.nc.RequestWithContext(ctx, receipts[i].Token, word)
		}
	}
	return r.explain(err)
}
