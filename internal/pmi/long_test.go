package pmi_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestJSONOfAnyLengthComesBack(t *testing.T) {
	launch(t, 0, 1, nil)
	c := open(t)
	// Three fall around the end of a piece. The last replaces a longer value, as when a wrapper runs a second program.
	for _, n := range []int{460, 461, 462, 5000, 0} {
		want, got := strings.Repeat("x", n), "unread"
		require.NoError(t, c.PutJSON("key", want))
		require.NoError(t, c.GetJSON("key", &got))
		assert.Equal(t, want, got)
	}
	assert.ErrorContains(t, c.GetJSON("missing", new(string)), "key_not_found")
}
