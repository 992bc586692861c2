package hostfile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
)

// FuzzFile takes a hostfile, and Slurm's counts of tasks for its hosts.
func FuzzFile(f *testing.F) {
	f.Add([]byte("a:2 user=me # c\r\n/* d\n*/ n[1-2] slots = 2 max_slots=4\n[fe80::1%e0]:3"), "2(x3),1")
	f.Add([]byte("\xff\xfea\x00\n\x00"), "1")
	path := filepath.Join(f.TempDir(), "hosts")
	f.Fuzz(func(t *testing.T, file []byte, counts string) {
		require.NoError(t, os.WriteFile(path, file, 0o600))
		testenv.Frugal(t, len(file)+len(counts)+2*maxSlots, func() {
			hosts, err := Read(path)
			require.Equal(t, err != nil, len(hosts) == 0)
			requireUsable(t, hosts)
			if setSlots(hosts, counts) == nil {
				requireUsable(t, hosts)
			}
		})
	})
}

// requireUsable requires slots within bounds, and names that a list would give too.
func requireUsable(t *testing.T, hosts []Host) {
	slots := 0
	for i, host := range hosts {
		if slots += host.Slots; i < 20 {
			listed, err := ParseList(host.Name)
			require.NoError(t, err)
			require.Equal(t, []Host{{host.Name, 1}}, listed)
			require.Positive(t, host.Slots)
		}
	}
	require.LessOrEqual(t, slots, maxSlots)
}
