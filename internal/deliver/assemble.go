package deliver

import (
	"github.com/pushka/pushka"
	"github.com/pushka/pushka/internal/subscription"
	"github.com/pushka/pushka/internal/webhook"
)

// Plan is all that a receiver is made from.
type Plan struct {
	Spec         subscription.Spec // resolved
	Dialect      webhook.Dialect   // nil is Pushka's own
	Broker       subscription.Broker
	Destinations webhook.Destinations
	// Trace wraps each request for a single record. It may be nil.
	Trace func(pushka.Handler) pushka.Handler
}

// New returns a receiver, which must be closed. It does no I/O.
func New(p Plan) (Receiver, error) {
	endpoint, err := p.Destinations.New(p.Spec, p.Dialect)
	if err != nil {
		return Receiver{}, err
	}
	receiver := over(endpoint, p.Spec)
	if p.Trace != nil {
		receiver = receiver.around(p.Trace)
	}
	return receiver.shaped(p.Spec, p.Broker)
}

func over(endpoint *webhook.Endpoint, spec subscription.Spec) Receiver {
	receiver := Receiver{Close: endpoint.Close}
	switch {
	case spec.Batch != nil:
		receiver.Batch = endpoint.HandleBatch
	case spec.Reply != nil:
		receiver.Reply = endpoint.HandleAndReply
	default:
		receiver.Handle = endpoint.Handle
	}
	return receiver
}
