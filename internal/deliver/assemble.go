package deliver

import (
	"github.com/pushka/pushka/internal/subscription"
	"github.com/pushka/pushka/internal/webhook"
)

// Over returns the receiver of a resolved subscription.
func Over(endpoint *webhook.Endpoint, spec subscription.Spec) Receiver {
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
