package workload_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi/workload"
)

func FuzzFlows(f *testing.F) {
	f.Add([]byte("\ufeffsrc,dst,\"size (KB)\",start_us\r\n0,1,\"1,500\",2.5 # a comment\r\n"))
	f.Add([]byte("sep=;\nfrom;to;bytes;time\n1;0;1,5K;0,25\n"))
	f.Add([]byte("1\n0 1 3 100 1e6 2.0\n"))
	f.Add([]byte("# src\tdst\tbytes\n0.0\t1.0\t8\n"))
	f.Fuzz(func(t *testing.T, file []byte) {
		testenv.Frugal(t, len(file), func() {
			flows, err := workload.ReadFlows(bytes.NewReader(file))
			if err != nil {
				return
			}
			var plain strings.Builder
			for _, flow := range flows {
				fmt.Fprintln(&plain, flow.Src, flow.Dst, flow.Bytes, flow.Start)
			}
			again, err := workload.ReadFlows(strings.NewReader(plain.String()))
			require.NoError(t, err)
			require.Equal(t, flows, again)
		})
	})
}
