// Package store keeps subscriptions across restarts.
package store

import (
	"github.com/pushka/pushka/internal/kafka"
	"github.com/pushka/pushka/internal/subscription"
	"github.com/pushka/pushka/internal/webhook"
)

// Store is a place for subscriptions. Calls for different names may run at once.
type Store interface {
	// Load returns what can be read, and what cannot.
	Load() ([]Entry, []Damage, error)
	// Save and Delete return once the change would survive a crash.
	Save(Entry) error
	Delete(name string) error
}

// Entry is a subscription and its state.
type Entry struct {
	Name    string
	Spec    subscription.Spec
	Dialect webhook.Dialect // nil is Pushka's own
	State
}

// State is what operators and the service have done to a subscription.
type State struct {
	// Started says that its start position was committed. Whatever has no offset
	// after that appeared later, and is read from its beginning.
	Started  bool      `json:"started"`
	Paused   bool      `json:"paused,omitzero"`
	Redrives []Redrive `json:"redrives,omitempty"` // only the last can be unfinished
}

// Redrive is one order to send dead letters again. It is kept after it is done,
// to say which of them are dealt with.
type Redrive struct {
	ID      string       `json:"id"`
	UpTo    kafka.Extent `json:"upTo"`
	Cause   string       `json:"cause,omitzero"`
	IDs     []string     `json:"ids,omitempty"` // sorted
	Rate    float64      `json:"rate"`
	Records int          `json:"records"`
	Done    bool         `json:"done"`
}

// Damage is a stored file that holds no subscription that can be read.
type Damage struct {
	File  string `json:"file"`
	Error string `json:"error"`
}
