package testnet

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// RemoteShell returns a command line that takes the place of ssh between the hosts.
func (n *Network) RemoteShell(t testing.TB) string {
	// It is read by sh, since a file that was just written may be busy, and refuse to be executed.
	script := filepath.Join(t.TempDir(), "rsh")
	require.NoError(t, os.WriteFile(script, []byte(`host=$1; shift; exec ip netns exec "`+n.Prefix+`$host" sh -c "$*"`+"\n"), 0o644))
	return "sh " + script
}

// HostFlags returns the flags by which a command of verbena reaches all the hosts.
func (n *Network) HostFlags(t testing.TB) []string {
	return []string{"--host", strings.Join(n.Hosts, ","), "--rsh", n.RemoteShell(t)}
}
