package pmi_test

import (
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSilentCrowdNeitherKeepsARankOutNorDisplacesOne(t *testing.T) {
	v := newVenue(t, 2)
	crowd := func() {
		first := v.dial()
		for range 300 {
			conn, err := net.Dial("tcp", v.address)
			require.NoError(t, err)
			t.Cleanup(func() { conn.Close() })
		}
		_, err := io.ReadAll(first)
		require.NoError(t, err)
	}
	zero := v.start(0)
	crowd()
	ranks := joined(zero, v.start(1))
	crowd()
	all(ranks, "barrier")
	all(ranks, "finalize")
}
