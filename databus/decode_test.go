package databus_test

import (
	"encoding/binary"
	"math"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pushka/pushka/databus"
	"github.com/pushka/pushka/source"
)

const legacy = `{"headers":{"k":"v"},"payloadBase64String":"aGk="}`

func long(n int64) string { return string(binary.AppendVarint(nil, n)) }

// readable values are decoded from the Kafka topic "kafka".
var readable = map[string]struct {
	value        string
	kafkaHeaders []source.Header
	topic, group string
	headers      headers
	payload      string
}{
	"regular, bare":            {recordedBare, nil, "kafka", "", headers{}, "hi"},
	"regular, tenant group":    {recordedTenant, nil, "logs", "eu", headers{"k": "v"}, "ok"},
	"regular, Kafka headers":   {recordedTenant, kafkaHeaders("k", "other", "x", "y"), "logs", "eu", headers{"k": "v"}, "ok"},
	"regular, empty payload":   {v1 + "\x00\x00", nil, "kafka", "", headers{}, ""},
	"regular, trailing bytes":  {recordedBare + "more", nil, "kafka", "", headers{}, "hi"},
	"regular, two blocks":      {v1 + "\x02\x02a\x021" + "\x02\x02b\x04é" + "\x00\x04hi", nil, "kafka", "", headers{"a": "1", "b": "é"}, "hi"},
	"regular, negative count":  {v1 + "\x01\x08\x02a\x021" + "\x00\x04hi", nil, "kafka", "", headers{"a": "1"}, "hi"},
	"regular, blank routing":   {v1 + "\x04\x08_TN_\x02 \x0a_TGN_\x02 \x00\x04hi", nil, "kafka", "", headers{}, "hi"},
	"version 0":                {"\x00\x00\x00\x00\x00" + legacy, nil, "kafka", "", headers{"k": "v"}, "hi"},
	"version 99":               {"\x00\x00\x00\x00\x63{hi", nil, "kafka", "", headers{}, "{hi"},
	"version 99, empty":        {"\x00\x00\x00\x00\x63", nil, "kafka", "", headers{}, ""},
	"legacy":                   {legacy, nil, "kafka", "", headers{"k": "v"}, "hi"},
	"legacy, no padding":       {`{"payloadBase64String":"+/8","headers":{},"more":[]}`, nil, "kafka", "", headers{}, "\xfb\xff"},
	"legacy, escaped padding":  {`{"headers":{"é":"ü"},"payloadBase64String":"aGk\u003d"}`, nil, "kafka", "", headers{"é": "ü"}, "hi"},
	"legacy, scalar headers":   {`{"headers":{"n":1.50,"b":true,"z":null},"payloadBase64String":""}`, nil, "kafka", "", headers{"n": "1.50", "b": "true", "z": ""}, ""},
	"raw":                      {"[1]", kafkaHeaders("k", "v"), "kafka", "", headers{}, "[1]"},
	"JSON":                     {"{}", kafkaHeaders("k", "old", "k", "v", "_TGN_", "eu", "_TN_", "logs", "_MF_", "JSON"), "logs", "eu", headers{"k": "v"}, "{}"},
	"JSON, by any marker":      {recordedBare, kafkaHeaders("_MF_", ""), "kafka", "", headers{}, recordedBare},
	"JSON, with an empty body": {"", kafkaHeaders("_MF_", "JSON"), "kafka", "", headers{}, ""},
}

func TestDecode(t *testing.T) {
	for name, c := range readable {
		t.Run(name, func(t *testing.T) {
			r := &source.Record{Topic: "kafka", Key: []byte("a"), Value: []byte(c.value), Headers: c.kafkaHeaders}
			m, err := databus.Decode(r)
			require.NoError(t, err)
			assert.Equal(t, &databus.Message{Topic: c.topic, TenantGroup: c.group, Key: r.Key, Headers: c.headers, Payload: []byte(c.payload), Record: r}, m)
		})
	}
}

func TestDecodeTombstone(t *testing.T) {
	for _, list := range [][]source.Header{nil, kafkaHeaders("_MF_", "JSON")} {
		r := &source.Record{Topic: "logs", Key: []byte("a"), Headers: list}
		m, err := databus.Decode(r)
		require.NoError(t, err)
		assert.Equal(t, &databus.Message{Topic: "logs", Key: r.Key, Headers: headers{}, Record: r}, m)
	}
}

func TestOnlyLegacyRecordsSplitTheKafkaTopic(t *testing.T) {
	for _, c := range []struct{ kafkaTopic, value, topic, group string }{
		{"my-topic", legacy, "my", "topic"},
		{"my-topic-", legacy, "my", "topic"},
		{"my-own-topic", legacy, "my-own-topic", ""},
		{"my-", legacy, "my-", ""},
		{"-eu", legacy, "-eu", "eu"},
		{"my-topic", recordedBare, "my-topic", ""},
		{"my-topic", "raw", "my-topic", ""},
	} {
		m, err := databus.Decode(&source.Record{Topic: c.kafkaTopic, Value: []byte(c.value)})
		require.NoError(t, err)
		assert.Equal(t, []string{c.topic, c.group}, []string{m.Topic, m.TenantGroup}, "%q in %s", c.value, c.kafkaTopic)
	}
}

// unreadable values hold a "§" wherever an error might be tempted to quote them.
var unreadable = map[string]struct{ value, problem string }{
	"empty":                 {"", "empty"},
	"cut in the version":    {"\x00§", "inside its version"},
	"Confluent framing":     {"\x00\x00\x00\x00\x07§", "not 0, 1 or 99"},
	"no body":               {v1, "at byte 5: a number"},
	"an endless number":     {v1 + strings.Repeat("\xff", 11) + "§", "at byte 5: a number"},
	"a huge count":          {v1 + long(math.MaxInt64) + "\x04§\x04§", "a number"},
	"a huge block":          {v1 + long(1<<24) + "\x04§\x04§", "a number"},
	"the lowest count":      {v1 + long(math.MinInt64) + "\x00\x04§\x04§", "a number"},
	"a negative length":     {v1 + "\x00\x01§", "at byte 7: a length"},
	"a huge length":         {v1 + "\x00" + long(1<<30) + "§", "a length"},
	"broken JSON":           {`{§`, "not a JSON object"},
	"deep JSON":             {`{"§":` + strings.Repeat("[", 20_000), "not a JSON object"},
	"plain JSON":            {`{"§":1}`, "_MF_"},
	"no headers":            {`{"payloadBase64String":"§"}`, "no legacy envelope"},
	"null headers":          {`{"headers":null,"payloadBase64String":""}`, "no legacy envelope"},
	"a null payload":        {`{"headers":{},"payloadBase64String":null}`, "no legacy envelope"},
	"a nested header":       {`{"headers":{"§":{}},"payloadBase64String":""}`, "no legacy envelope"},
	"names in a wrong case": {`{"Headers":{},"PayloadBase64String":""}`, "no legacy envelope"},
	"bad base64":            {`{"headers":{},"payloadBase64String":"§"}`, "base64"},
	"tiered storage":        {v1 + "\x04\x08_BN_\x04§\x08_OB_\x04§\x00\x00", "tiered storage"},
}

func TestDecodeRefuses(t *testing.T) {
	for name, c := range unreadable {
		t.Run(name, func(t *testing.T) {
			r := &source.Record{Topic: "kafka", Value: []byte(c.value)}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			m, err := databus.Decode(r)
			runtime.ReadMemStats(&after)
			assert.Nil(t, m)
			require.ErrorContains(t, err, c.problem)
			assert.NotContains(t, err.Error(), "§")
			assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20+100*len(c.value)), "bytes allocated")
		})
	}
}

func TestDecodeRefusesEveryTruncation(t *testing.T) {
	for size := range len(recordedTenant) {
		_, err := databus.Decode(&source.Record{Value: []byte(recordedTenant[:size])})
		assert.Error(t, err, "%d bytes", size)
	}
}

func TestTieredStorageIsRefusedInEveryFormat(t *testing.T) {
	for _, r := range []*source.Record{
		{Value: []byte(unreadable["tiered storage"].value)},
		{Value: []byte(`{"headers":{"_BN_":"bucket"},"payloadBase64String":""}`)},
		{Value: []byte{}, Headers: kafkaHeaders("_MF_", "JSON", "_OB_", "object")},
	} {
		_, err := databus.Decode(r)
		assert.ErrorIs(t, err, databus.ErrTieredStorage)
	}
}

// FuzzDecode checks that Decode leaves its input alone, makes nothing up, and
// gives messages that survive both encoders.
func FuzzDecode(f *testing.F) {
	for _, c := range readable {
		f.Add([]byte(c.value))
	}
	for _, c := range unreadable {
		f.Add([]byte(c.value[:min(len(c.value), 100)]))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		original := string(value)
		m, err := databus.Decode(&source.Record{Topic: "logs-eu", Value: value})
		require.Equal(t, original, string(value))
		if err != nil {
			require.Nil(t, m)
			require.Regexp(t, `^databus: [ -~]{1,200}$`, err.Error())
			return
		}
		require.Equal(t, value == nil, m.Payload == nil)
		require.LessOrEqual(t, len(m.Payload)+len(m.Headers), len(value))
		for _, encode := range encoders {
			r, err := encode(m)
			if err != nil {
				require.ErrorContains(t, err, "rename it")
				return
			}
			again, err := databus.Decode(r)
			require.NoError(t, err)
			require.Equal(t, m.Topic, again.Topic)
			require.Equal(t, strings.TrimSpace(m.TenantGroup), again.TenantGroup)
			require.Equal(t, m.Headers, again.Headers)
			require.Equal(t, string(m.Payload), string(again.Payload))
		}
	})
}
