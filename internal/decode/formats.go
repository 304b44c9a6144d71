package decode

import (
	"context"
	"errors"
	"maps"

	"github.com/bufbuild/protocompile"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"
)

var errMisfit = errors.New("the value does not fit its schema")

// checkJSON is JSON Schema's converter. Validation is the producer's job.
func checkJSON(data []byte) ([]byte, error) {
	if !jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true)) {
		return nil, errMisfit
	}
	return data, nil
}

func compileAvro(text string, references []reference) (converter, error) {
	var named avro.SchemaCache
	for _, ref := range references {
		if _, err := named.Parse(ref.text); err != nil {
			return nil, err
		}
	}
	schema, err := named.Parse(text)
	if err != nil {
		return nil, err
	}
	isBytes := string(schema.Canonical()) == `"bytes"`
	return func(data []byte) ([]byte, error) {
		if isBytes { // which Confluent's serializer writes with no length
			return schema.EncodeJSON(append([]byte{}, data...))
		}
		var value any
		if rest, err := schema.Decode(data, &value, avro.TaggedUnions()); err != nil || len(rest) > 0 {
			return nil, errMisfit
		}
		return schema.EncodeJSON(value)
	}, nil
}

func compileProtobuf(ctx context.Context, text string, references []reference) (converter, error) {
	const root = "(schema)"
	sources := maps.Clone(impliedImports)
	for _, ref := range references {
		sources[ref.name] = ref.text
	}
	sources[root] = text
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(sources)})}
	compiled, err := compiler.Compile(ctx, root)
	if err != nil {
		return nil, err
	}
	var files protoregistry.Files
	if err := register(&files, compiled[0]); err != nil {
		return nil, err
	}
	types := dynamicpb.NewTypes(&files) // for extensions and Any
	return func(data []byte) ([]byte, error) {
		descriptor, data, err := pickMessage(compiled[0], data)
		if err != nil {
			return nil, err
		}
		message := dynamicpb.NewMessage(descriptor)
		if err := (proto.UnmarshalOptions{Resolver: types}).Unmarshal(data, message); err != nil {
			return nil, err
		}
		text, err := protojson.MarshalOptions{Resolver: types, UseProtoNames: true, EmitDefaultValues: true}.Marshal(message)
		if err == nil {
			err = (*jsontext.Value)(&text).Compact() // protojson varies its spaces on purpose
		}
		return text, err
	}, nil
}

func register(files *protoregistry.Files, file protoreflect.FileDescriptor) error {
	if _, err := files.FindFileByPath(file.Path()); err == nil {
		return nil
	}
	for i := range file.Imports().Len() {
		if err := register(files, file.Imports().Get(i).FileDescriptor); err != nil {
			return err
		}
	}
	return files.RegisterFile(file)
}

// pickMessage reads the indexes that say which of a file's messages follows them.
func pickMessage(file protoreflect.FileDescriptor, data []byte) (message protoreflect.MessageDescriptor, rest []byte, err error) {
	const maxNesting = 32
	indexes, rest, err := new(sr.ConfluentHeader).DecodeIndex(data, maxNesting)
	messages := file.Messages()
	for _, index := range indexes {
		if message = declared(messages, index); message == nil {
			return nil, nil, errMisfit
		}
		messages = message.Messages()
	}
	return message, rest, err
}

// declared counts as Confluent does, without the messages that stand for map fields.
func declared(messages protoreflect.MessageDescriptors, index int) protoreflect.MessageDescriptor {
	for i := range messages.Len() {
		if message := messages.Get(i); !message.IsMapEntry() {
			if index == 0 {
				return message
			}
			index--
		}
	}
	return nil
}
