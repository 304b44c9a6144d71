package flow

import (
	"hash/maphash"
	"math/bits"

	"github.com/pushka/pushka/source"
)

// lanes holds each lane's last item. Nearly every record is put in and removed once,
// which in Go's map took a fifth of the time of a consumer with an empty handler.
// Here either touches one cache line, and leaves no tombstone. The zero value is empty.
type lanes[T any] struct {
	slots []laneSlot[T] // a power of two of them, probed in line
	used  int
	shift int // of a hash, to leave an index
}

type laneSlot[T any] struct {
	lane source.Lane // NoLane if the slot is free
	last *Item[T]
}

// scatter is secret, so that no producer can choose keys that crowd together.
// It changes where a lane is kept, and nothing that a caller can see.
var scatter = maphash.String(maphash.MakeSeed(), "lanes") | 1

func (l *lanes[T]) home(lane source.Lane) int { return int(uint64(lane) * scatter >> l.shift) }

// find returns the index of a lane, or of the free slot where it would go.
func (l *lanes[T]) find(lane source.Lane) int {
	i := l.home(lane)
	for l.slots[i].lane != lane && l.slots[i].lane != source.NoLane {
		i = (i + 1) & (len(l.slots) - 1)
	}
	return i
}

// put makes an item the last of its lane, and returns the one that was, or nil.
func (l *lanes[T]) put(it *Item[T]) (previous *Item[T]) {
	if 2*l.used >= len(l.slots) {
		l.grow()
	}
	slot := &l.slots[l.find(it.lane)]
	if previous = slot.last; previous == nil {
		l.used++
	}
	*slot = laneSlot[T]{it.lane, it}
	return previous
}

func (l *lanes[T]) grow() {
	old := l.slots
	l.slots = make([]laneSlot[T], max(2*len(old), 8))
	l.shift = bits.LeadingZeros64(uint64(len(l.slots) - 1))
	for _, slot := range old {
		if slot.last != nil {
			l.slots[l.find(slot.lane)] = slot
		}
	}
}

// remove forgets an item's lane, if that item is its last.
func (l *lanes[T]) remove(it *Item[T]) {
	if l.used == 0 {
		return
	}
	hole, mask := l.find(it.lane), len(l.slots)-1
	if l.slots[hole].last != it {
		return
	}
	// A later slot moves into the hole unless its home lies beyond that, where find would start too late.
	for i := (hole + 1) & mask; l.slots[i].last != nil; i = (i + 1) & mask {
		if (i-l.home(l.slots[i].lane))&mask >= (i-hole)&mask {
			l.slots[hole], hole = l.slots[i], i
		}
	}
	l.slots[hole] = laneSlot[T]{}
	l.used--
}
