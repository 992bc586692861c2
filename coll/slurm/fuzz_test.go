package slurm_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/coll/slurm"
	"github.com/verbena-mpi/verbena/internal/testenv"
)

// FuzzTopology takes a file, and a list of hosts to look up in it.
func FuzzTopology(f *testing.F) {
	f.Add("SwitchName=a Nodes=n[01-03,7]\r\nswitchname=b \\\n nodes=\"m[1-2]x[3-4].lan\" # b\nSwitchName=top Switches=a,b", "n[01,02],m1x3,n7")
	f.Fuzz(func(t *testing.T, file, list string) {
		const names = 1 << 20 // that a few bytes may stand for
		testenv.Frugal(t, len(file)+len(list)+4*names, func() {
			expanded, _ := slurm.Expand(list)
			var hosts [][]string
			for _, name := range expanded[:min(len(expanded), 20)] {
				require.False(t, strings.ContainsAny(name, "[],"), name)
				hosts = append(hosts, []string{name})
			}
			topology, err := slurm.Parse("conf", []byte(file))
			if err != nil {
				require.ErrorContains(t, err, "conf:")
				return
			}
			levels, _ := topology.Switches(hosts)
			for i := 1; i < len(levels); i++ {
				parents := map[int32]int32{}
				for host, below := range levels[i-1] {
					parents[below] = levels[i][host]
				}
				for host, below := range levels[i-1] {
					require.Equal(t, parents[below], levels[i][host], "hosts of one switch part above it")
				}
			}
		})
	})
}
