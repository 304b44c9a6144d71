package property

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Options are the franz-go options that follow from the properties alone.
func (s *Settings) Options() []kgo.Opt {
	const longest = 15 * time.Minute // franz-go's limit
	idle := min(max(s.IdleTimeout, time.Second), longest)
	if s.IdleTimeout < 0 {
		idle = longest
	}
	opts := []kgo.Opt{
		kgo.ClientID(s.ClientID),
		kgo.Rack(s.Rack),
		kgo.DialTimeout(s.DialTimeout),
		kgo.RequestTimeoutOverhead(min(s.RequestTimeout, longest)),
		kgo.ConnIdleTimeout(idle),
		kgo.Balancers(s.Assignors...),
		kgo.SessionTimeout(s.SessionTimeout),
		kgo.HeartbeatInterval(s.HeartbeatInterval),
		kgo.FetchMinBytes(s.FetchMinBytes),
		kgo.FetchMaxWait(max(s.FetchMaxWait, 10*time.Millisecond)),
	}
	// A dialer of our own rules out kgo.DialTLSConfig, which users may pass in.
	if s.ReceiveBuffer > 0 || s.SendBuffer > 0 {
		opts = append(opts, kgo.Dialer(s.dial))
	}
	return opts
}

func (s *Settings) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, s.DialTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	tcp := conn.(*net.TCPConn)
	if s.ReceiveBuffer > 0 {
		err = tcp.SetReadBuffer(int(s.ReceiveBuffer))
	}
	if s.SendBuffer > 0 {
		err = errors.Join(err, tcp.SetWriteBuffer(int(s.SendBuffer)))
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
