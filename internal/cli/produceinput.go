package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pushka/pushka/source"
)

// maxProducedBytes is the service's limit on a body.
const maxProducedBytes = 1 << 20

// produceInput is where pushka produce takes its records from.
type produceInput struct {
	values           []string // from arguments
	file, separator  string
	whole, tombstone bool
	template         source.Record // what all records share
}

// inputRecord is a record with the number of its line or argument.
type inputRecord struct {
	source.Record
	number int
}

func (in *produceInput) place(number int) string {
	switch {
	case in.whole || in.tombstone:
		return "the record"
	case len(in.values) > 0:
		return fmt.Sprint("value ", number)
	}
	return fmt.Sprint("line ", number)
}

// read yields the records in order, until yield says no or the input has a fault.
func (in *produceInput) read(stdin io.Reader, yield func(inputRecord) bool) (err error) {
	emit := func(number int, text []byte) bool {
		r, found := inputRecord{in.template, number}, true
		if r.Value = text; in.separator != "" {
			r.Key, r.Value, found = bytes.Cut(text, []byte(in.separator))
		}
		if !found {
			err = fmt.Errorf("stopped at %s: it has no %q after a key; add one, or leave out --key-separator", in.place(number), in.separator)
		}
		return found && yield(r)
	}
	switch {
	case in.tombstone:
		emit(1, nil)
	case len(in.values) > 0:
		for i := 0; i < len(in.values) && emit(i+1, []byte(in.values[i])); {
			i++
		}
	default:
		if readErr := in.readFile(stdin, emit); readErr != nil {
			return readErr
		}
	}
	return err
}

func (in *produceInput) readFile(from io.Reader, emit func(number int, text []byte) bool) error {
	if in.file != "-" {
		file, err := os.Open(in.file)
		if err != nil {
			return fmt.Errorf("--file: %w", err)
		}
		defer file.Close()
		from = file
	}
	if in.whole {
		value, err := io.ReadAll(io.LimitReader(from, maxProducedBytes+1))
		if len(value) > maxProducedBytes {
			return fmt.Errorf("the input is over a record's limit of %d bytes", maxProducedBytes)
		} else if err == nil {
			emit(1, value)
		}
		return err
	}
	lines := bufio.NewScanner(transform.NewReader(from, unicode.BOMOverride(encoding.Nop.NewDecoder())))
	lines.Buffer(nil, maxProducedBytes+len("\r\n"))
	lines.Split(anyLineEnd())
	number := 1
	for ; lines.Scan(); number++ {
		if line := lines.Bytes(); len(bytes.TrimSpace(line)) > 0 && !emit(number, bytes.Clone(line)) {
			return nil
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("stopped at line %d: it is over a record's limit of %d bytes", number, maxProducedBytes)
	}
	return lines.Err()
}

// anyLineEnd splits at LF, CRLF or CR, as Kafka's console producer does.
func anyLineEnd() bufio.SplitFunc {
	afterCR := false
	return func(data []byte, atEOF bool) (advance int, line []byte, _ error) {
		if afterCR && len(data) > 0 && data[0] == '\n' {
			advance, data = 1, data[1:]
		}
		if end := bytes.IndexAny(data, "\r\n"); end >= 0 {
			afterCR = data[end] == '\r'
			return advance + end + 1, data[:end], nil
		}
		if atEOF && len(data) > 0 {
			return advance + len(data), data, nil
		}
		return 0, nil, nil
	}
}
