package main

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pushka/pushka/databus"
)

const keys = 100_003

func customerKey(n int) []byte { return distinctKey(n % keys) }
func distinctKey(n int) []byte { return strconv.AppendInt([]byte("customer-"), int64(n), 10) }
func oneKey(int) []byte        { return distinctKey(0) }
func noKey(int) []byte         { return nil }

// zipf gives its commonest key to about one record in seven.
var zipf = rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.1, 1, keys-1)

func zipfKey(int) []byte { return distinctKey(int(zipf.Uint64())) }

// order is what each record holds.
type order struct {
	ID       int64  `json:"id"`
	Customer string `json:"customer"`
	Cents    int64  `json:"cents"`
	Note     string `json:"note"`
}

// prose is words in a random order, which compress about as well as real text.
var prose = sync.OnceValue(func() (text []byte) {
	for dice := rand.New(rand.NewPCG(2, 2)); len(text) < 6<<20; {
		text = append(strconv.AppendUint(text, dice.Uint64N(2000)*7919, 36), ' ')
	}
	return text
})

func note(n, length int) []byte { return prose()[n*1009%(1<<20):][:length] }

var orderJSON = jsonOf(110)

// jsonOf makes orders of so many bytes.
func jsonOf(size int) func(n int) []byte {
	return func(n int) []byte {
		head := fmt.Appendf(make([]byte, 0, size), `{"id":%d,"customer":"customer-%d","cents":%d,"note":"`, n, n%keys, n%9973)
		return append(append(head, note(n, size-len(head)-2)...), `"}`...)
	}
}

func tenBytes(n int) []byte { return fmt.Appendf(nil, "%010d", n) }

func headersOf(count int) func(n int) []kgo.RecordHeader {
	return func(n int) (headers []kgo.RecordHeader) {
		for i := range count {
			headers = append(headers, kgo.RecordHeader{Key: "header-" + strconv.Itoa(i), Value: tenBytes(n + i)})
		}
		return headers
	}
}

// schemas are the order's, by their ids in the registry.
var schemas = map[int]struct{ kind, text string }{
	avroID: {"AVRO", `{"type": "record", "name": "Order", "fields": [{"name": "id", "type": "long"},
		{"name": "customer", "type": "string"}, {"name": "cents", "type": "long"}, {"name": "note", "type": "string"}]}`},
	protobufID:   {"PROTOBUF", `syntax = "proto3"; message Order { int64 id = 1; string customer = 2; int64 cents = 3; string note = 4; }`},
	jsonSchemaID: {"JSON", `{"type": "object"}`},
}

const avroID, protobufID, jsonSchemaID = 1, 2, 3

const noteBytes = 48

func framed(id uint32) []byte { return binary.BigEndian.AppendUint32([]byte{0}, id) }

func orderAvro(n int) []byte {
	sized := func(dst, text []byte) []byte { return append(binary.AppendVarint(dst, int64(len(text))), text...) }
	value := sized(binary.AppendVarint(framed(avroID), int64(n)), customerKey(n))
	return sized(binary.AppendVarint(value, int64(n%9973)), note(n, noteBytes))
}

func orderProtobuf(n int) []byte {
	value := append(framed(protobufID), 0) // the file's first message
	value = protowire.AppendVarint(protowire.AppendTag(value, 1, protowire.VarintType), uint64(n))
	value = protowire.AppendBytes(protowire.AppendTag(value, 2, protowire.BytesType), customerKey(n))
	value = protowire.AppendVarint(protowire.AppendTag(value, 3, protowire.VarintType), uint64(n%9973))
	return protowire.AppendBytes(protowire.AppendTag(value, 4, protowire.BytesType), note(n, noteBytes))
}

func orderJSONSchema(n int) []byte { return append(framed(jsonSchemaID), orderJSON(n)...) }

func orderDatabus(n int) []byte {
	r, err := databus.Encode(&databus.Message{Topic: "orders", TenantGroup: "europe", Headers: map[string]string{"sourceId": "shop"}, Payload: orderJSON(n)})
	if err != nil {
		panic(err) // the message is valid
	}
	return r.Value
}
