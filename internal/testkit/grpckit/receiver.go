// Package grpckit is a gRPC receiver for tests. It is apart from testkit so that
// the library's tests need not link gRPC.
package grpckit

import (
	"context"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	pushkav1 "github.com/pushka/pushka/proto/pushka/v1"
)

// Answer returns a record's reply or its failure.
type Answer func(context.Context, *pushkav1.Record) ([]byte, error)

// Receiver serves on loopback until the test ends.
type Receiver struct {
	*grpc.Server
	URL string
}

// NewReceiver calls answer for each record. In a batch, it names those that fail,
// and leaves out the later ones of their keys.
func NewReceiver(t testing.TB, answer Answer, options ...grpc.ServerOption) *Receiver {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer(options...)
	pushkav1.RegisterReceiverServer(server, service{answer: answer})
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	t.Cleanup(func() {
		server.Stop()
		serving.Wait()
	})
	return &Receiver{server, "grpc://" + listener.Addr().String()}
}

type service struct {
	pushkav1.UnimplementedReceiverServer
	answer Answer
}

func (s service) Deliver(ctx context.Context, req *pushkav1.DeliverRequest) (*pushkav1.DeliverResponse, error) {
	reply, err := s.answer(ctx, req.Record)
	return &pushkav1.DeliverResponse{Reply: reply}, err
}

func (s service) DeliverBatch(ctx context.Context, req *pushkav1.DeliverBatchRequest) (*pushkav1.DeliverBatchResponse, error) {
	response, failedKeys := new(pushkav1.DeliverBatchResponse), map[string]bool{}
	for _, r := range req.Records {
		if failedKeys[string(r.Key)] {
			continue
		}
		if _, err := s.answer(ctx, r); err != nil {
			response.Failed, failedKeys[string(r.Key)] = append(response.Failed, r.Id), r.Key != nil
		}
	}
	return response, nil
}
