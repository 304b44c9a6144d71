package lease

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// partingTimeout is for the last words on a connection. Without them, leases run out.
const partingTimeout = 2 * time.Second

// servers is how to reach one broker.
type servers struct {
	driver    *Driver
	addresses []Address
}

func (s servers) lease() time.Duration { return s.addresses[0].Lease }

// dial tries each address in turn.
func (s servers) dial(ctx context.Context) (_ Conn, failures error) {
	for _, address := range s.addresses {
		attempt, cancel := context.WithTimeout(ctx, s.lease())
		conn, err := s.driver.Dial(attempt, address)
		if cancel(); err == nil {
			return conn, nil
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		failures = errors.Join(failures, fmt.Errorf("cannot connect to %s: %w", address, err))
	}
	return nil, failures
}

// visit calls use with a connection of its own.
func (s servers) visit(ctx context.Context, use func(Conn) error) error {
	conn, err := s.dial(ctx)
	if err != nil {
		return err
	}
	defer hangUp(conn)
	return use(conn)
}

// ask gives one request the time of a lease.
func (s servers) ask(ctx context.Context, request func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, s.lease())
	defer cancel()
	err := request(limited)
	switch {
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil && limited.Err() != nil:
		return fmt.Errorf("the broker did not answer within %v: %w", s.lease(), err)
	}
	return err
}

func hangUp(conn Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), partingTimeout)
	defer cancel()
	conn.Close(ctx)
}

// line is a connection that callers share. It is dialled when it is needed.
type line struct {
	servers
	mu       sync.Mutex
	conn     Conn
	err      error     // why there is none
	failedAt time.Time // which those that were waiting by then need not find out again
}

var errClosed = errors.New("the connection has been closed")

func (l *line) get(ctx context.Context) (Conn, error) {
	asked := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn != nil && l.conn.Broken() {
		hangUp(l.conn)
		l.conn = nil
	}
	if l.conn == nil && !errors.Is(l.err, errClosed) && !l.failedAt.After(asked) {
		if l.conn, l.err = l.dial(ctx); l.err != nil {
			l.failedAt = time.Now()
		}
	}
	return l.conn, l.err
}

func (l *line) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn != nil {
		hangUp(l.conn)
	}
	l.conn, l.err = nil, errClosed
}
