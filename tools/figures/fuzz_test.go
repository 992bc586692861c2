package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzRows takes a text as the rows of the tables. Results are filed under what a row prints, so that must mean the same.
func FuzzRows(f *testing.F) {
	f.Add("# a comment\r\npairs core,fast 2 plain latency:8 udp ompi,mpich --link xdp\n")
	f.Add("pairs core 8 mtu=9000,rate=1gbit,loss=0.5,frames bandwidth:1048576 - ompi")
	f.Fuzz(func(t *testing.T, text string) {
		rows, err := parseRows(text)
		require.False(t, err != nil && rows != nil)
		for _, r := range rows {
			network, err := parseNetwork(r.network.String())
			require.NoError(t, err)
			require.Equal(t, r.network, network)
			figure, err := parseFigure(r.figure.String())
			require.NoError(t, err)
			require.Equal(t, r.figure, figure)
		}
	})
}
