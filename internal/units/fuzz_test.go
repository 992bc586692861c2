package units_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/units"
)

func FuzzQuantities(f *testing.F) {
	for _, text := range []string{"1.5MiB", "1e6", "64KB", "2.5 Gbps", "100mbit"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		check := func(parse func(string) (int64, error), format func(int64) string, least int64) {
			if n, err := parse(text); err == nil {
				again, err := parse(format(n))
				require.NoError(t, err)
				require.Equal(t, n, again)
				require.GreaterOrEqual(t, n, least)
			}
		}
		check(units.ParseSize, units.FormatSize, 0)
		check(units.ParseRate, units.FormatRate, 1)
	})
}
