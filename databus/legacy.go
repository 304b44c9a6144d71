package databus

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
)

// readLegacy reads {"headers":{...},"payloadBase64String":"..."}. It drops the
// errors of encoding/json, which quote their input.
func readLegacy(kafkaTopic string, body []byte) (headers map[string]string, payload []byte, err error) {
	var fields map[string]json.RawMessage // a struct would match names in any case
	if json.Unmarshal(body, &fields) != nil {
		return nil, nil, errors.New("databus: the legacy envelope is not a JSON object")
	}
	var values map[string]legacyValue
	var encoded *string
	if json.Unmarshal(fields["headers"], &values) != nil || values == nil ||
		json.Unmarshal(fields["payloadBase64String"], &encoded) != nil || encoded == nil {
		return nil, nil, errors.New(`databus: the JSON is no legacy envelope, which needs "headers" and "payloadBase64String"; a bare JSON payload needs the Kafka header _MF_`)
	}
	encoding := base64.RawStdEncoding
	if strings.HasSuffix(*encoded, "=") {
		encoding = base64.StdEncoding
	}
	if payload, err = encoding.DecodeString(*encoded); err != nil {
		return nil, nil, errors.New("databus: the legacy envelope's payload is not standard base64")
	}
	headers = make(map[string]string, len(values))
	for name, value := range values {
		headers[name] = string(value)
	}
	// Like Java's split, this ignores trailing dashes.
	if topic, group, ok := strings.Cut(strings.TrimRight(kafkaTopic, "-"), "-"); ok && !strings.Contains(group, "-") {
		headers[topicHeader], headers[tenantGroupHeader] = topic, group
	}
	return headers, payload, nil
}

// legacyValue is a header's value. As in Java, a number or a boolean counts as its text.
type legacyValue string

func (v *legacyValue) UnmarshalJSON(data []byte) error {
	if bytes.ContainsAny(data[:1], "-0123456789tf") {
		*v = legacyValue(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(v))
}
