package engine

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAPoolThatStalledEnginesHaveUsedUpStillLetsAnotherWork(t *testing.T) {
	t.Parallel()
	const total = 1 << 20
	p := NewPool(total)
	assert.Equal(t, total, p.share(0))
	p.charge(0, total)
	assert.Equal(t, leastShare, p.share(0))
	p.charge(total, -total/4)
	assert.Equal(t, total/4, p.share(0), "what is free")
	p.charge(total/4*3, -total/2)
	assert.Equal(t, total/2, p.share(0), "an equal part")
}
