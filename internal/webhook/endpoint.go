// Package webhook sends records over HTTP/1.1, as an ordinary handler of the
// library. It writes each request in one call, and leaves parsing to fasthttp.
package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/pushka/pushka"
	"github.com/pushka/pushka/internal/subscription"
)

// Dialect is what a kind of receiver expects of a request, and means by its answer.
type Dialect interface {
	// Describe appends the header lines that describe r, Content-Type among them
	// if there is a body. It returns them, and the body that r has in this dialect.
	Describe(head []byte, r *pushka.Record) (_, body []byte)
	// Judge marks a failure with what it costs the record.
	Judge(f *Failure) error
}

// Failure is a request that got no 2xx. Its text holds nothing of the URL's
// path, the request or the reply.
type Failure struct {
	Status     int           // 0 if there was no answer
	RetryAfter time.Duration // 0 if the answer had none
	Sent       bool          // with no answer: the receiver may have seen the request
	cause      error
}

func (f *Failure) Error() string {
	switch {
	case f.Status >= 300 && f.Status < 400:
		return fmt.Sprintf("HTTP %d: redirects are not followed; use the URL that it points to", f.Status)
	case f.Status != 0 && http.StatusText(f.Status) == "":
		return fmt.Sprintf("HTTP %d", f.Status)
	case f.Status != 0:
		return fmt.Sprintf("HTTP %d %s", f.Status, http.StatusText(f.Status))
	case !f.Sent:
		return "no connection: " + f.cause.Error()
	case errors.Is(f.cause, os.ErrDeadlineExceeded):
		return "no answer within the time-out"
	}
	cause := f.cause
	if op, ok := errors.AsType[*net.OpError](cause); ok {
		cause = op.Err // without the local port, so that like failures read alike
	}
	return "the connection broke: " + cause.Error()
}

// Endpoint is one subscription's receiver. It shares nothing with any other, so
// a receiver that hangs holds up only its own subscription.
type Endpoint struct {
	dialect  Dialect
	template template
	timeout  time.Duration
	encoding subscription.Encoding // of batches
	dialer   *dialer
	pool     pool
	inFlight interrupter
	tokens   *Tokens // nil without oauth2
}

// New returns the endpoint of a resolved subscription, which must be closed. A
// nil dialect is Pushka's own.
func New(spec subscription.Spec, dialect Dialect) (*Endpoint, error) {
	d, err := newDialer(spec.URL)
	if err != nil {
		return nil, err
	}
	if dialect == nil {
		dialect = newNative(spec)
	}
	e := &Endpoint{
		encoding: cmp.Or(spec.Batch, new(subscription.Batch)).Encoding,
		dialect:  dialect, template: newTemplate(spec, d), timeout: time.Duration(spec.Timeout),
		dialer: d, pool: pool{maxAge: maxConnectionAge},
	}
	if d.own, err = spec.TLS.Config(); err != nil {
		return nil, err
	}
	if e.template.signer, err = newSigner(spec.Signing); err != nil {
		return nil, err
	}
	if e.tokens, err = newTokens(spec); err != nil {
		return nil, err
	}
	return e, nil
}

// Handle is a pushka.Handler.
func (e *Endpoint) Handle(ctx context.Context, r *pushka.Record) error {
	return e.judge(e.call(ctx, request{record: r}))
}

// request is one record, or a batch with its body made.
type request struct {
	record *pushka.Record
	batch  []*pushka.Record
	body   []byte
	// maxReply is how much of a successful reply's body is wanted. With 0, its status is all.
	maxReply      int
	authorization string // from oauth2
}

func (e *Endpoint) call(ctx context.Context, req request) answer {
	if e.tokens != nil {
		return e.callWithToken(ctx, req)
	}
	return e.connectAndSend(ctx, req)
}

func (e *Endpoint) connectAndSend(ctx context.Context, req request) answer {
	now := time.Now()
	deadline := now.Add(e.timeout)
	if c := e.pool.take(now); c != nil {
		// A server may close an idle connection at any moment, even as a request
		// is on its way. That is nobody's failure: send it again on a new one.
		if answer := e.send(ctx, c, req, deadline); !answer.stale || ctx.Err() != nil {
			return answer
		}
	}
	c, err := e.dialer.dial(ctx, deadline)
	if err != nil {
		return answer{err: err, refused: true}
	}
	c.expires = e.pool.expiry(now)
	return e.send(ctx, c, req, deadline)
}

func (e *Endpoint) send(ctx context.Context, c *conn, req request, deadline time.Time) answer {
	watch := e.inFlight.add(ctx, c)
	head, body := e.template.appendRequest(c.out[:0], req, e.dialect)
	answer := c.exchange(head, body, expectation{e.template.method, req.maxReply, deadline})
	if e.inFlight.remove(watch, c) && answer.reusable && !e.template.closes {
		e.pool.put(c)
	} else {
		c.reset()
	}
	return answer
}

func (e *Endpoint) judge(a answer) error {
	switch {
	case errors.Is(a.err, errReplyTooLarge), errors.Is(a.err, errNoToken):
		return a.err
	case a.status >= 200 && a.status < 300:
		return nil
	}
	return e.dialect.Judge(&Failure{Status: a.status, RetryAfter: a.retryAfter, Sent: !a.refused, cause: a.err})
}

// Close closes the idle connections, which once Run has returned are all of them.
func (e *Endpoint) Close() { e.pool.close() }
