package limits

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/test/internal/proc"
)

const (
	rankCommand = "rank"
	patience    = 5 * time.Second
)

// failWithAWindow has rank 0 leave at once. Either it has failed to send what the others wait for, or rank 1 sends that
// from a goroutine that waits long for a timer.
func failWithAWindow(sender string) error {
	world, err := mpi.Init(context.Background(), mpi.WithPatience(patience))
	if err != nil {
		return err
	}
	defer world.Close()
	win, err := mpi.AllocateWin[int](world, 1)
	if err != nil {
		return err
	}
	defer win.Close()
	switch {
	case world.Rank() == 0 && sender == "none":
		return errors.New("there is no input")
	case world.Rank() == 0:
		return nil
	case world.Rank() == 1 && sender == "late":
		go func() {
			<-time.After(3 * patience)
			if errors.Join(mpi.Send(world, []int{0}, 2, 0), mpi.Send(world, []int{0}, 1, 0)) != nil {
				world.Abort(1)
			}
		}()
	}
	_, err = mpi.Recv(world, []int{0}, mpi.AnySource, 0)
	return err
}

func TestWaitForARankThatOnlyServesAWindowIsBounded(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	self, err := os.Executable()
	require.NoError(t, err)
	job := func(sender string) *proc.Command {
		return programs.Command(t, "verbena", "run", "-n", "3", self, rankCommand, sender)
	}
	late := job("late")
	require.NoError(t, late.Start())

	failed := job("none").Run()
	assert.Equal(t, 1, failed.Status)
	assert.Regexp(t, "there is no input|rank 0: it has left the job", failed.Stderr)
	late.Output()
}
