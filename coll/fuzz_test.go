package coll_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/internal/testenv"
)

func FuzzTable(f *testing.F) {
	f.Add("\ufeffverbena-tuning 1\r\n# a comment\nbcast,reduce 4- 1K-64K pow2,!hosts knomial:4/16K\nallreduce * -1M * ring\n")
	f.Fuzz(func(t *testing.T, text string) {
		testenv.Frugal(t, len(text), func() {
			table, err := coll.ParseTable("table", []byte(text))
			if err != nil {
				require.ErrorContains(t, err, "table:")
				return
			}
			again, err := coll.ParseTable("table", []byte(table.String()))
			require.NoError(t, err)
			require.Equal(t, table, again)
		})
	})
}
