package main

import (
	"slices"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/tools/internal/bench"
	"github.com/verbena-mpi/verbena/udp/sim"
)

// FuzzFlags gives a text to one of the flags of sim's network, and to bench's sizes. A network that passes can be built.
func FuzzFlags(f *testing.F) {
	for _, flag := range [][2]string{
		{"network", "fat-tree:4"}, {"network", "leaf-spine:2:2"}, {"rate", "25G"}, {"delay", "2us"}, {"ecn", "5K:200K:1%"},
		{"loss", "0.5"}, {"pfc", "8,4K:1M"},
	} {
		f.Add(flag[0], flag[1])
	}
	f.Fuzz(func(t *testing.T, name, text string) {
		testenv.Frugal(t, len(text), func() {
			var sizes bench.Sizes
			if sizes.Set(text) == nil {
				require.NotEmpty(t, sizes)
				require.True(t, slices.Min(sizes) >= 0 && slices.Max(sizes) <= 1<<30)
			}
			var flags networkFlags
			set := pflag.NewFlagSet("", pflag.ContinueOnError)
			if flags.addTo(set); set.Set(name, text) != nil {
				return
			}
			if config, err := flags.config(2); err == nil {
				network := sim.New(config)
				first, second := network.NewHost(), network.NewHost()
				require.NotEqual(t, first.Listen().Addr(), second.Listen().Addr())
			}
		})
	})
}
