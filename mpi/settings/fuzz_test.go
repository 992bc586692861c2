package settings_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi/settings"
)

// FuzzOptions gives one text to every option. What an option takes, it must print in a form that means the same, since that is
// how a flag reaches the ranks.
func FuzzOptions(f *testing.F) {
	for _, text := range []string{
		"iwarp-udp", "xdp", "true", "eth0, [::1],10.1.0.0/16", "3", "7000:7009", "full-packets,all", "go-back-n", "off:2ms",
		"dcqcn:25G", "fixed:8", "drop=1%", "1024,65536", "1.5", "bcast=knomial:4/64K,allreduce=ring",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		testenv.Frugal(t, len(text), func() {
			for _, o := range settings.Options() {
				var first, second settings.Settings
				if o.In(&first).Set(text) != nil {
					continue
				}
				if printed := o.In(&first).String(); printed != "" {
					require.NoError(t, o.In(&second).Set(printed), o.Name)
				}
				require.Equal(t, first, second, o.Name)
			}
		})
	})
}
