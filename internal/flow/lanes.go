package flow

import (
	"hash/maphash"
	"math/bits"

	"github.com/pushka/pushka/internal/contract"
)

// lanes holds each lane's last item, chained through Item.chain. Nearly every record is put
// in and removed once, which in Go's map takes a fifth of an empty handler's time. All streams
// share one table: their own would stand mostly empty, out of the cache, for the collector
// to scan. The zero value is empty.
type lanes[T any] struct {
	buckets []*Item[T] // a power of two of them
	count   int
	shift   int // of a hash, to leave an index
}

// scatter is secret, so that no producer can choose keys that share a bucket.
// It changes where a lane is kept, and nothing that a caller can see.
var scatter = maphash.String(maphash.MakeSeed(), "lanes") | 1

func (l *lanes[T]) bucket(it *Item[T]) **Item[T] {
	return &l.buckets[(it.stream.number<<(8*contract.LaneBytes)+uint64(it.lane))*scatter>>l.shift]
}

// find returns the link to the last item of an item's lane, or else the nil that ends its bucket.
func (l *lanes[T]) find(it *Item[T]) **Item[T] {
	link := l.bucket(it)
	for *link != nil && ((*link).lane != it.lane || (*link).stream != it.stream) {
		link = &(*link).chain
	}
	return link
}

// put makes an item the last of its lane, and returns the one that was, or nil.
func (l *lanes[T]) put(it *Item[T]) (previous *Item[T]) {
	if 2*l.count >= len(l.buckets) {
		l.grow()
	}
	link := l.find(it)
	var rest *Item[T]
	if previous = *link; previous == nil {
		l.count++
	} else {
		rest, previous.chain = previous.chain, nil
	}
	*link, it.chain = it, rest
	return previous
}

func (l *lanes[T]) grow() {
	old := l.buckets
	l.buckets = make([]*Item[T], max(2*len(old), 8))
	l.shift = bits.LeadingZeros64(uint64(len(l.buckets) - 1))
	for _, it := range old {
		for it != nil {
			bucket, next := l.bucket(it), it.chain
			it.chain, *bucket = *bucket, it
			it = next
		}
	}
}

// remove forgets an item's lane, if that item is its last.
func (l *lanes[T]) remove(it *Item[T]) {
	if l.count == 0 {
		return
	}
	if link := l.find(it); *link == it {
		*link, it.chain = it.chain, nil
		l.count--
	}
}
