// Package pushkav1 is the gRPC service that Pushka delivers to. Implement
// [ReceiverServer]; in other languages, start from receiver.proto.
package pushkav1

//go:generate go run github.com/bufbuild/buf/cmd/buf@v1.76.0 generate ../.. --template ../../buf.gen.yaml --output ../..
