// Package percent spells any bytes so that an HTTP header carries them
// unchanged. Any percent-decoder that leaves "+" alone reverses it.
package percent

import "golang.org/x/net/http/httpguts"

// AppendValue escapes "%", whatever is not printable ASCII, and the spaces at
// either end, which HTTP would trim.
func AppendValue[T string | []byte](dst []byte, value T) []byte {
	for i := range len(value) {
		c := value[i]
		if c < ' ' || c > '~' || c == '%' || c == ' ' && (i == 0 || i == len(value)-1) {
			dst = appendEscaped(dst, c)
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}

// AppendName escapes "%" and whatever a header's name cannot hold.
func AppendName(dst []byte, name string) []byte {
	for _, c := range []byte(name) {
		if c == '%' || !httpguts.IsTokenRune(rune(c)) {
			dst = appendEscaped(dst, c)
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}

// Key spells a record's key as its header does. No key gives nil.
func Key(key []byte) *string {
	if key == nil {
		return nil
	}
	return new(string(AppendValue(nil, key)))
}

func appendEscaped(dst []byte, c byte) []byte {
	const hex = "0123456789ABCDEF"
	return append(dst, '%', hex[c>>4], hex[c&15])
}
