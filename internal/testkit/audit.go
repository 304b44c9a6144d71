package testkit

import (
	"bytes"
	"fmt"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

// Audit keeps the books on the numbered records that Fill writes.
type Audit struct {
	mu        sync.Mutex
	seen      map[int]bool
	latest    map[string]int // by key
	repeats   int
	reordered []string
}

// Note records a successful delivery. The value begins with the record's number.
func (a *Audit) Note(key, value []byte) {
	number := Number(value)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.seen == nil {
		a.seen, a.latest = map[int]bool{}, map[string]int{}
	}
	if a.seen[number] {
		a.repeats++
		return
	}
	a.seen[number] = true
	if latest, ok := a.latest[string(key)]; ok && key != nil && number < latest {
		a.reordered = append(a.reordered, fmt.Sprintf("%s: %d after %d", key, number, latest))
	}
	a.latest[string(key)] = number
}

// Number is the number at the start of a value, or -1.
func Number(value []byte) int {
	digits, _, _ := bytes.Cut(value, []byte(" "))
	number, err := strconv.Atoi(string(digits))
	if err != nil {
		return -1
	}
	return number
}

// Count is how many distinct records have arrived.
func (a *Audit) Count() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.seen)
}

// Has reports whether a record has arrived.
func (a *Audit) Has(number int) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.seen[number]
}

// Repeats is how many deliveries were of a record that had arrived before.
func (a *Audit) Repeats() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.repeats
}

// Await returns when n distinct records have arrived.
func (a *Audit) Await(t testing.TB, n int) {
	t.Helper()
	AwaitProgress(t, fmt.Sprint(n, " records"), func() (int, bool) {
		count := a.Count()
		return count, count >= n
	})
}

// Check asserts that exactly n records arrived, each key's in order, with at most so many repeats.
func (a *Audit) Check(t testing.TB, n, maxRepeats int) {
	t.Helper()
	a.mu.Lock()
	defer a.mu.Unlock()
	assert.Equal(t, n, len(a.seen), "distinct records") //nolint:testifylint // Len would print them all
	assert.LessOrEqual(t, a.repeats, maxRepeats, "repeats")
	assert.Empty(t, a.reordered[:min(len(a.reordered), 10)], "out of order")
}
