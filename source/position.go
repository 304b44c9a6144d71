package source

import (
	"strconv"
	"time"
)

// Position is a place in a partition: Earliest, Latest, an RFC 3339 time, or a
// decimal offset.
type Position string

// The two ends of a partition.
const (
	Earliest Position = "earliest"
	Latest   Position = "latest"
)

// Time returns the time that p names, if it is one.
func (p Position) Time() (time.Time, bool) {
	t, err := time.Parse(time.RFC3339, string(p))
	return t, err == nil
}

// Offset returns the offset that p names, if it is one.
func (p Position) Offset() (int64, bool) {
	offset, err := strconv.ParseInt(string(p), 10, 64)
	return offset, err == nil && offset >= 0
}

// Seek asks for partitions to be read from another position.
type Seek struct {
	To         Position `json:"to"`
	Topic      string   `json:"topic,omitempty"`      // empty is every topic
	Partitions []int32  `json:"partitions,omitempty"` // empty is every partition
	DryRun     bool     `json:"dryRun,omitzero"`      // only report the moves
}

// Move is what a seek does to one partition.
type Move struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from"` // -1 if nothing was committed
	To        int64  `json:"to"`
}

// Place is a partition and the offset of its oldest unfinished record, which is
// -1 while nothing is committed.
type Place struct {
	Topic     string
	Partition int32
	Offset    int64
}
