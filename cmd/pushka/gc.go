package main

import (
	"os"
	"runtime/debug"
)

// ballast is never touched, so it takes no memory. It makes a small heap, where
// collecting often would cost speed, count as a larger one.
var ballast []byte //nolint:unused // being there is its use

// tuneGC lets a heap grow by half between collections, not double, unless GOGC
// says otherwise. That keeps many subscriptions, or full buffers, within their bounds.
func tuneGC() {
	if os.Getenv("GOGC") == "" {
		ballast = make([]byte, 32<<20)
		debug.SetGCPercent(50)
	}
}
