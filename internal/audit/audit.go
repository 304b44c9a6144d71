// Package audit logs who changed what.
package audit

import (
	"fmt"
	"log/slog"
	"net/http"
)

// Log writes the line for one change that a request has made. details must hold no secret.
func Log(logger *slog.Logger, r *http.Request, change, subscription string, details ...any) {
	attrs := []any{"change", change, "subscription", subscription, "caller", r.RemoteAddr}
	if claimed := r.Header.Get("X-Forwarded-For"); claimed != "" {
		attrs = append(attrs, "forwardedFor", fmt.Sprintf("%.200s", claimed))
	}
	logger.Info("audit", append(attrs, details...)...)
}
