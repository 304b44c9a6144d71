package cluster

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"sync"
	"time"

	"github.com/pushka/pushka/internal/kafka"
	"github.com/pushka/pushka/source"
)

// Nodes count time in their own beats, as they read them back. So no clocks need
// agree, and a node that was frozen does not wake to find the others dead.
const (
	beatInterval = 400 * time.Millisecond
	beatsToJoin  = 3  // by when it has heard every live node
	beatsToDie   = 10 // of silence
)

type kind string

const (
	beat   kind = "beat"
	leave  kind = "leave"
	call   kind = "call"
	answer kind = "answer"
	end    kind = "end"
)

type message struct {
	Version int             `json:"version"`
	Kind    kind            `json:"kind"`
	From    string          `json:"from"` // the process, so that two of one name stay apart
	Node    string          `json:"node"`
	Call    string          `json:"call,omitempty"`
	Lasting bool            `json:"lasting,omitempty"` // the call is not ended by its answer
	Body    json.RawMessage `json:"body,omitempty"`
}

// Calls lets a node ask all the others at once.
type Calls struct {
	journal    *kafka.Journal
	self, node string
	trouble    trouble
	joined     chan struct{}

	mu       sync.Mutex
	beats    int
	peers    map[string]*peer
	asking   map[string]*question // by call
	released []string             // lasting calls whose end is yet to be sent
}

type peer struct {
	node  string
	heard int                           // at which beat
	calls map[string]context.CancelFunc // its lasting ones
}

type question struct {
	awaited map[string]string // nodes by process
	replies []Reply
	done    chan struct{}
}

// Reply is one node's. Its Body is nil if the node could not answer, and {} if it left.
type Reply struct {
	Node string
	Body []byte
}

func newCalls(journal *kafka.Journal, cfg Config) *Calls {
	return &Calls{
		journal: journal, self: rand.Text(), node: cfg.Node, trouble: trouble{logger: cfg.Logger},
		joined: make(chan struct{}), peers: map[string]*peer{}, asking: map[string]*question{},
	}
}

// Ask sends a JSON request to the other live nodes, and waits for each to answer or die.
func (c *Calls) Ask(ctx context.Context, request []byte) ([]Reply, error) {
	return c.ask(ctx, message{Kind: call, Call: rand.Text(), Body: request})
}

// AskUntil is Ask for a request that stays in force until release is called, or this node dies.
func (c *Calls) AskUntil(ctx context.Context, request []byte) (_ []Reply, release func(), _ error) {
	m := message{Kind: call, Call: rand.Text(), Lasting: true, Body: request}
	replies, err := c.ask(ctx, m)
	return replies, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.released = append(c.released, m.Call)
	}, err
}

func (c *Calls) ask(ctx context.Context, m message) ([]Reply, error) {
	if err := c.trouble.await(ctx, c.joined); err != nil {
		return nil, err
	}
	q := &question{awaited: map[string]string{}, done: make(chan struct{})}
	c.mu.Lock()
	for process, p := range c.peers {
		q.awaited[process] = p.node
	}
	c.asking[m.Call] = q
	alone := len(q.awaited) == 0
	c.mu.Unlock()
	var err error
	if !alone {
		if err = c.send(ctx, m); err == nil {
			err = c.trouble.await(ctx, q.done)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.asking, m.Call)
	return q.replies, err
}

func (c *Calls) send(ctx context.Context, m message) error {
	m.Version, m.From, m.Node = 1, c.self, c.node
	value, err := json.Marshal(m)
	if err == nil {
		_, err = c.journal.Append(ctx, nil, value)
	}
	return err
}

// serve beats, and answers calls, until ctx ends.
func (c *Calls) serve(ctx context.Context, respond func(context.Context, []byte) []byte) {
	var next int64
	if !c.trouble.insist(ctx, func() (err error) {
		if err = c.journal.Open(ctx); err == nil {
			next, err = c.journal.End(ctx)
		}
		return err
	}) {
		return
	}
	var work sync.WaitGroup
	defer work.Wait()
	work.Go(func() { c.keepBeating(ctx) })
	receive := func(r *source.Record) {
		var m message
		if json.Unmarshal(r.Value, &m) != nil || m.Version != 1 {
			return
		}
		callCtx, endCall := context.WithCancel(ctx)
		if !c.receive(m, endCall) {
			endCall()
			return
		}
		work.Go(func() {
			// An answer that cannot be sent, say for its size, must not leave its caller waiting.
			if c.send(ctx, message{Kind: answer, Call: m.Call, Body: respond(callCtx, m.Body)}) != nil {
				c.trouble.insist(ctx, func() error { return c.send(ctx, message{Kind: answer, Call: m.Call}) })
			}
			if !m.Lasting {
				endCall()
			}
		})
	}
	for read := true; read; {
		read = c.trouble.insist(ctx, func() (err error) {
			next, err = c.journal.Read(ctx, next, receive)
			return err
		})
	}
}

func (c *Calls) keepBeating(ctx context.Context) {
	for c.trouble.insist(ctx, func() error { return c.sendBeat(ctx) }) {
		select {
		case <-time.After(beatInterval):
		case <-ctx.Done():
		}
	}
	parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = c.send(parting, message{Kind: leave}) // or else the others wait out our silence
}

// sendBeat first ends the released calls. So the others hear of those, or take us for dead.
func (c *Calls) sendBeat(ctx context.Context) error {
	c.mu.Lock()
	released := c.released
	c.mu.Unlock()
	for _, id := range released {
		if err := c.send(ctx, message{Kind: end, Call: id}); err != nil {
			return err
		}
	}
	c.mu.Lock()
	c.released = c.released[len(released):]
	c.mu.Unlock()
	return c.send(ctx, message{Kind: beat})
}

// receive reports whether m is a call to answer. If that is a lasting one, it keeps endCall.
func (c *Calls) receive(m message, endCall context.CancelFunc) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m.From == c.self {
		if m.Kind == beat {
			c.tick()
		}
		return false
	}
	if c.peers[m.From] == nil {
		c.peers[m.From] = &peer{node: m.Node, calls: map[string]context.CancelFunc{}}
	}
	from := c.peers[m.From]
	switch from.heard = c.beats; {
	case m.Kind == leave:
		c.forget(m.From, []byte("{}"))
	case m.Kind == answer && c.asking[m.Call] != nil:
		c.asking[m.Call].hear(m.From, m.Body)
	case m.Kind == end && from.calls[m.Call] != nil:
		from.calls[m.Call]()
		delete(from.calls, m.Call)
	case m.Kind == call && from.calls[m.Call] != nil: // written twice
		return false
	case m.Kind == call && m.Lasting:
		from.calls[m.Call] = endCall
	}
	return m.Kind == call
}

func (c *Calls) tick() {
	if c.beats++; c.beats == beatsToJoin {
		close(c.joined)
	}
	for process, p := range c.peers {
		if c.beats-p.heard > beatsToDie {
			c.trouble.logger.Warn("a node has fallen silent", "node", p.node)
			c.forget(process, nil)
		}
	}
}

// forget ends a node's calls, and answers ours to it with reply.
func (c *Calls) forget(process string, reply []byte) {
	for _, endCall := range c.peers[process].calls {
		endCall()
	}
	for _, q := range c.asking {
		q.hear(process, reply)
	}
	delete(c.peers, process)
}

func (q *question) hear(process string, body []byte) {
	node, awaited := q.awaited[process]
	if !awaited {
		return
	}
	q.replies = append(q.replies, Reply{node, body})
	if delete(q.awaited, process); len(q.awaited) == 0 {
		close(q.done)
	}
}
