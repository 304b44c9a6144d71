package databus_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pushka/pushka/databus"
	"github.com/pushka/pushka/source"
)

const (
	v1 = "\x00\x00\x00\x00\x01"
	// What the Java client writes for these two messages.
	recordedBare   = v1 + "\x00\x04hi"
	recordedTenant = v1 + "\x06" + "\x0a_TGN_\x04eu" + "\x08_TN_\x08logs" + "\x02k\x02v" + "\x00" + "\x04ok"
)

type headers = map[string]string

// kafkaHeaders takes names and values in turn.
func kafkaHeaders(pairs ...string) (list []source.Header) {
	for i := 0; i < len(pairs); i += 2 {
		list = append(list, source.Header{Key: pairs[i], Value: []byte(pairs[i+1])})
	}
	return list
}

func TestEncode(t *testing.T) {
	long := strings.Repeat("x", 64)
	for name, c := range map[string]struct {
		message      databus.Message
		topic, value string
	}{
		"as recorded, bare": {databus.Message{Topic: "logs", Payload: []byte("hi")}, "logs", recordedBare},
		"as recorded, with a tenant group": {
			databus.Message{Topic: "logs", TenantGroup: "eu", Key: []byte("a"), Headers: headers{"k": "v"}, Payload: []byte("ok")},
			"logs-eu", recordedTenant,
		},
		"a padded group":    {databus.Message{Topic: "logs", TenantGroup: " eu ", Headers: headers{"k": "v"}, Payload: []byte("ok")}, "logs-eu", recordedTenant},
		"a blank group":     {databus.Message{Topic: "logs", TenantGroup: " ", Payload: []byte("hi")}, "logs", recordedBare},
		"a nil payload":     {databus.Message{Topic: "logs"}, "logs", v1 + "\x00\x00"},
		"a two-byte length": {databus.Message{Topic: "logs", Payload: []byte(long)}, "logs", v1 + "\x00\x80\x01" + long},
		"sorted headers":    {databus.Message{Topic: "logs", Headers: headers{"b_": "", "_a": "é"}}, "logs", v1 + "\x04\x04_a\x04é\x04b_\x00\x00\x00"},
	} {
		t.Run(name, func(t *testing.T) {
			r, err := databus.Encode(&c.message)
			require.NoError(t, err)
			assert.Equal(t, &source.Record{Topic: c.topic, Partition: -1, Key: c.message.Key, Value: []byte(c.value)}, r)
		})
	}
}

func TestEncodeJSON(t *testing.T) {
	r, err := databus.EncodeJSON(&databus.Message{Topic: "logs", TenantGroup: "eu", Key: []byte("a"), Headers: headers{"k": "v"}, Payload: []byte("{}")})
	require.NoError(t, err)
	assert.Equal(t, &source.Record{
		Topic: "logs-eu", Partition: -1, Key: []byte("a"), Value: []byte("{}"),
		Headers: kafkaHeaders("k", "v", "_TGN_", "eu", "_TN_", "logs", "_MF_", "JSON"),
	}, r)

	r, err = databus.EncodeJSON(&databus.Message{Topic: "logs"})
	require.NoError(t, err)
	assert.Equal(t, &source.Record{Topic: "logs", Partition: -1, Headers: kafkaHeaders("_TN_", "logs", "_MF_", "JSON")}, r)
}

var encoders = []func(*databus.Message) (*source.Record, error){databus.Encode, databus.EncodeJSON}

func TestEncodersRefuse(t *testing.T) {
	for _, encode := range encoders {
		_, err := encode(&databus.Message{Topic: " ", TenantGroup: "eu"})
		assert.ErrorContains(t, err, "no topic")
		for _, name := range []string{"_TN_", "_mine_", "_"} {
			_, err = encode(&databus.Message{Topic: "logs", Headers: headers{name: "v"}})
			assert.ErrorContains(t, err, `header "`+name+`"`)
		}
	}
}
