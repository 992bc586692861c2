package progress_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/tools/internal/progress"
)

func TestLineShowsOnlyForALongCommand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var terminal strings.Builder
		line := progress.NewLine(&terminal)
		line.Printf("at %d", 1)
		line.Erase()
		assert.Empty(t, terminal.String())

		time.Sleep(time.Minute)
		line.Printf("at %d", 2)
		line.Printf("at %d", 3)
		fmt.Fprint(line.Before(&terminal), "a result")
		assert.Equal(t, "\r\x1b[Kat 2\r\x1b[Ka result", terminal.String())
	})
}
