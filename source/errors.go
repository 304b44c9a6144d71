package source

import (
	"errors"
	"fmt"
)

// ErrNotFound is matched by errors about a record that is not there to act on.
var ErrNotFound = errors.New("not found")

// ErrConflict is matched by errors about work that another consumer owns.
var ErrConflict = errors.New("conflict")

// FieldError is a setting that cannot be used, and how to mend it.
type FieldError struct {
	Field   string // spelt as in a subscription's JSON, such as retry.minDelay
	Problem string
}

func (e *FieldError) Error() string { return e.Field + ": " + e.Problem }

// Invalid returns a *FieldError.
func Invalid(field, format string, args ...any) error {
	return &FieldError{Field: field, Problem: fmt.Sprintf(format, args...)}
}

// Require is Invalid unless ok.
func Require(ok bool, field, format string, args ...any) error {
	if ok {
		return nil
	}
	return Invalid(field, format, args...)
}
