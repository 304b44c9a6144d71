package testkit

import (
	"fmt"
	"net/http"
	"sync/atomic"
)

// Issuer is an OAuth2 token endpoint for one client. Only its latest token is good.
type Issuer struct {
	Secret   string       // of the client "pushka"
	Lifetime int          // of a token, in seconds; 0 names none
	Down     atomic.Bool  // it answers 503
	Asked    atomic.Int64 // how many requests it has had
	serial   atomic.Int64
}

func (i *Issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i.Asked.Add(1)
	w.Header().Set("Content-Type", "application/json")
	id, secret, inHeader := r.BasicAuth()
	if !inHeader {
		id, secret = r.PostFormValue("client_id"), r.PostFormValue("client_secret")
	}
	switch {
	case i.Down.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case id != "pushka" || secret != i.Secret || r.PostFormValue("grant_type") != "client_credentials":
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"error": "invalid_client", "error_description": "%s is wrong"}`, secret)
	default:
		fmt.Fprintf(w, `{"access_token": "token-%d", "token_type": "bearer", "expires_in": %d}`, i.serial.Add(1), i.Lifetime)
	}
}

// Revoke leaves no token good.
func (i *Issuer) Revoke() { i.serial.Add(1) }

// Accepts reports whether an Authorization header holds the good token.
func (i *Issuer) Accepts(authorization string) bool {
	return authorization == fmt.Sprint("Bearer token-", i.serial.Load())
}
