package databus_test

import (
	"fmt"
	"log"

	"github.com/pushka/pushka"
	"github.com/pushka/pushka/databus"
)

// Decode is usually passed to pushka.NewTyped or pushka.NewTypedListener, which
// call it for each record.
func ExampleDecode() {
	m, err := databus.Decode(&pushka.Record{
		Topic: "logs-eu",
		Value: []byte(`{"headers":{"sourceId":"sensor-7"},"payloadBase64String":"aGk="}`),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.Topic, m.TenantGroup, m.Headers["sourceId"], string(m.Payload))
	// Output: logs eu sensor-7 hi
}

func ExampleEncode() {
	r, err := databus.Encode(&databus.Message{Topic: "logs", Key: []byte("sensor-7"), Payload: []byte("hi")})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s %s % x\n", r.Topic, r.Key, r.Value)
	// Output: logs sensor-7 00 00 00 00 01 00 04 68 69
}

func ExampleEncodeJSON() {
	r, err := databus.EncodeJSON(&databus.Message{Topic: "logs", TenantGroup: "eu", Payload: []byte(`{"level":"warn"}`)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(r.Topic, string(r.Value))
	for _, h := range r.Headers {
		fmt.Printf("%s: %s\n", h.Key, h.Value)
	}
	// Output:
	// logs-eu {"level":"warn"}
	// _TGN_: eu
	// _TN_: logs
	// _MF_: JSON
}

func ExampleTopicName() {
	fmt.Println(databus.TopicName("logs", "eu"), databus.TopicName("logs", ""))
	// Output: logs-eu logs
}
