package flow

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pushka/pushka/internal/contract"
)

func TestLanesAgreeWithAMap(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	for _, count := range []int{1, 4, 5, 30, 1000} {
		type name struct {
			stream *Stream[int]
			lane   contract.Lane
		}
		// Two streams with one number put each lane of theirs in one bucket.
		streams := []*Stream[int]{{number: 1}, {number: 1}, {number: 2}}
		lanesOfEach := make([]contract.Lane, count)
		for i := range lanesOfEach {
			lanesOfEach[i] = contract.Lane(dice.Uint64() | 1)
		}
		var table lanes[int]
		want := map[name]*Item[int]{}
		for range 30_000 {
			it := &Item[int]{stream: streams[dice.IntN(len(streams))], lane: lanesOfEach[dice.IntN(count)]}
			key := name{it.stream, it.lane}
			switch last := want[key]; {
			case last == nil && dice.IntN(2) == 0, dice.IntN(5) == 0:
				require.Same(t, last, table.put(it))
				want[key] = it
			case last != nil && dice.IntN(2) == 0:
				table.remove(last)
				delete(want, key)
			case last != nil && dice.IntN(4) == 0:
				require.Same(t, last, table.put(last))
			default:
				table.remove(it) // which is not its lane's last
			}
			require.Len(t, want, table.count)
		}
	}
}

func TestADroppedStreamKeepsOnlyItsRunningLanes(t *testing.T) {
	f := New[int](Config{Concurrency: 10, MinDelay: time.Second, MaxDelay: time.Second, Jitter: func() float64 { return 0 }})
	dropped, other := f.NewStream(), f.NewStream()
	dropped.Open(contract.Assignment{MaxUncommitted: 100})
	for rank, lane := range []contract.Lane{1, 2, 3, 4, 5, 1, 2, 3, 4, 5, 3, 3, 6} {
		dropped.Add(0, int64(rank), lane, 0)
	}
	waiting, finished := f.Take(0), f.Take(0)
	batch := f.TakeBatch(0)
	batch.Fill(0, func(int) bool { return len(batch.Items) < 3 })
	f.Fail(waiting, Failure{Err: errors.New("refused")}, 0)
	f.Succeed(finished, 0) // whose follower is now ready out of order
	other.Add(0, 0, 1, 0)

	dropped.Drop()
	require.Equal(t, 2, f.lanes.count)
	for _, it := range batch.Items {
		f.Finish(it)
	}
	require.Equal(t, 1, f.lanes.count)
}
