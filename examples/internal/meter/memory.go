package meter

import (
	"fmt"

	"github.com/mackerelio/go-osstat/memory"

	"github.com/verbena-mpi/verbena/mpi"
)

// Fits returns an error if the ranks of this host together want more memory than it has. All ranks must call it, each with
// its own need, which is a float so that absurd sizes do not overflow.
func Fits(world *mpi.Comm, bytes float64) error {
	host, err := world.SplitType(mpi.SameHost, 0)
	if err != nil {
		return err
	}
	defer host.Close()
	need := []float64{bytes}
	if err := mpi.Allreduce(host, need, need, mpi.Sum); err != nil {
		return err
	}
	has, err := memory.Get()
	if err == nil && need[0] > float64(has.Total) {
		err = fmt.Errorf("the problem is too large: it needs %.3g GB on a host that has %.3g", need[0]/1e9, float64(has.Total)/1e9)
	}
	return err
}
