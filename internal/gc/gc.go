// Package gc holds the binary's settings for Go's collector.
package gc

import (
	"os"
	"runtime/debug"
)

// ballast is never touched, so it takes no memory. It makes a small heap, where
// collecting often would cost speed, count as a larger one.
var ballast []byte //nolint:unused // being there is its use

// Tune lets the heap grow by a fifth between collections, not double. That keeps many
// subscriptions, or full buffers, within their bounds. An operator's own settings win.
func Tune() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, 64<<20)
		debug.SetGCPercent(20)
	}
}
