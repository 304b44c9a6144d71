package source

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestATimeIsTakenAsToolsPrintItButNeedsItsZone(t *testing.T) {
	t.Parallel()
	for _, p := range []Position{"2027-01-31T08:00:00Z", "2027-01-31 09:00:00+01:00", "2027-01-31T13:30:00+0530", "2027-01-31 03:00:00.000-05"} {
		got, ok := p.Time()
		assert.True(t, ok, p)
		assert.Equal(t, time.Date(2027, 1, 31, 8, 0, 0, 0, time.UTC), got.UTC(), p)
	}
	for _, p := range []Position{"2027-01-31", "2027-01-31 08:00:00", "2027", Earliest} {
		_, ok := p.Time()
		assert.False(t, ok, p)
	}
}
