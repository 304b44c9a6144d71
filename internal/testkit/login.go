package testkit

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// AcceptLogins makes an in-process broker answer a one-step SASL mechanism that
// it lacks. It still serves clients that do not log in.
func (k *Kafka) AcceptLogins(mechanism string, check func(message []byte) (reply []byte, ok bool)) {
	k.Fake.ControlKey(kmsg.SASLHandshake.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		k.Fake.KeepControl()
		resp := req.ResponseKind().(*kmsg.SASLHandshakeResponse)
		if req.(*kmsg.SASLHandshakeRequest).Mechanism != mechanism {
			resp.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		}
		return resp, nil, true
	})
	k.Fake.ControlKey(kmsg.SASLAuthenticate.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		k.Fake.KeepControl()
		resp := req.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		var ok bool
		if resp.SASLAuthBytes, ok = check(req.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes); !ok {
			resp.ErrorCode = kerr.SaslAuthenticationFailed.Code
		}
		return resp, nil, true
	})
}
