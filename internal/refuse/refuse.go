// Package refuse makes the errors that name a setting, and how to mend it.
package refuse

import (
	"fmt"

	"github.com/pushka/pushka/source"
)

// Field returns a *source.FieldError.
func Field(field, format string, args ...any) error {
	return &source.FieldError{Field: field, Problem: fmt.Sprintf(format, args...)}
}

// Unless is Field, unless ok.
func Unless(ok bool, field, format string, args ...any) error {
	if ok {
		return nil
	}
	return Field(field, format, args...)
}
