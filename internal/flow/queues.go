package flow

import (
	"container/heap"
	"slices"
)

// heapOf is a heap.Interface that puts the item with the lowest key first.
type heapOf[T any] struct {
	items []*Item[T]
	key   func(*Item[T]) int64
}

func (h *heapOf[T]) Len() int           { return len(h.items) }
func (h *heapOf[T]) Less(i, j int) bool { return h.key(h.items[i]) < h.key(h.items[j]) }
func (h *heapOf[T]) Swap(i, j int)      { h.items[i], h.items[j] = h.items[j], h.items[i] }
func (h *heapOf[T]) Push(it any)        { h.items = append(h.items, it.(*Item[T])) }
func (h *heapOf[T]) Pop() any           { return popLast(&h.items) }

func (h *heapOf[T]) remove(match func(*Item[T]) bool) {
	h.items = slices.DeleteFunc(h.items, match)
	heap.Init(h)
}

func popLast[T any](items *[]*Item[T]) *Item[T] {
	end := len(*items) - 1
	it := (*items)[end]
	(*items)[end], *items = nil, (*items)[:end]
	return it
}

// readyQueue yields items by rank. Most arrive in that order and skip the heap.
type readyQueue[T any] struct {
	inOrder []*Item[T]
	late    heapOf[T]
}

func newReadyQueue[T any]() readyQueue[T] {
	return readyQueue[T]{late: heapOf[T]{key: (*Item[T]).Rank}}
}

func (q *readyQueue[T]) len() int { return len(q.inOrder) + q.late.Len() }

func (q *readyQueue[T]) push(it *Item[T]) {
	if n := len(q.inOrder); n == 0 || q.inOrder[n-1].rank < it.rank {
		q.inOrder = append(q.inOrder, it)
	} else {
		heap.Push(&q.late, it)
	}
}

func (q *readyQueue[T]) lateIsLowest() bool {
	return q.late.Len() > 0 && (len(q.inOrder) == 0 || q.late.items[0].rank < q.inOrder[0].rank)
}

func (q *readyQueue[T]) lowest() *Item[T] {
	switch {
	case q.lateIsLowest():
		return q.late.items[0]
	case len(q.inOrder) > 0:
		return q.inOrder[0]
	}
	return nil
}

// pop removes the lowest item, or else the newest. The queue must not be empty.
func (q *readyQueue[T]) pop(newest bool) *Item[T] {
	switch {
	case newest && len(q.inOrder) > 0:
		return popLast(&q.inOrder)
	case q.lateIsLowest():
		return heap.Pop(&q.late).(*Item[T])
	}
	it := q.inOrder[0]
	q.inOrder[0], q.inOrder = nil, q.inOrder[1:]
	return it
}

// remove takes an item out if it is there, and returns how many it took.
func (q *readyQueue[T]) remove(it *Item[T]) int {
	before, match := q.len(), func(other *Item[T]) bool { return other == it }
	q.inOrder = slices.DeleteFunc(q.inOrder, match)
	q.late.remove(match)
	return before - q.len()
}

// turns is a queue in which each stream with ready items stands at most once.
type turns[T any] struct{ first, last *Stream[T] }

func (t *turns[T]) push(s *Stream[T]) {
	if s.hasTurn || s.ready.len() == 0 {
		return
	}
	if t.first == nil {
		t.first = s
	} else {
		t.last.nextTurn = s
	}
	t.last, s.hasTurn = s, true
}

func (t *turns[T]) pop() *Stream[T] {
	s := t.first
	if s != nil {
		t.first, s.nextTurn, s.hasTurn = s.nextTurn, nil, false
	}
	return s
}
