package sysmem_test

import (
	"math"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/sysmem"
)

func TestRoomIsWithinEveryLimit(t *testing.T) {
	const noLimitV1 = "9223372036854771712"
	for name, c := range map[string]struct {
		groups string
		limits map[string]string
		want   sysmem.Room
	}{
		"no limit":    {"0::/user", map[string]string{"user/memory.max": "max"}, sysmem.Room{Resident: 8192, WithSwap: 12288}},
		"a container": {"0::/", map[string]string{"memory.max": "9000"}, sysmem.Room{Resident: 8192, WithSwap: 9000}},
		"a job's task": {
			"0::/job_7/step_0/task_0",
			map[string]string{"job_7/memory.max": "1000", "job_7/step_0/memory.max": "2000", "job_7/step_0/task_0/memory.max": "max"},
			sysmem.Room{Resident: 1000, WithSwap: 1000},
		},
		"a job's task in version 1": {
			"5:cpu,cpuacct:/other\n4:memory:/job_7/task_0\n0::/",
			map[string]string{
				"memory/job_7/memory.limit_in_bytes": "1000", "memory/job_7/task_0/memory.limit_in_bytes": noLimitV1,
				"memory/other/memory.limit_in_bytes": "1",
			},
			sysmem.Room{Resident: 1000, WithSwap: 1000},
		},
		"a container in version 1": {
			"4:memory:/docker/c0ffee", map[string]string{"memory/memory.limit_in_bytes": "1000"}, sysmem.Room{Resident: 1000, WithSwap: 1000},
		},
	} {
		root := fstest.MapFS{
			"proc/meminfo":     {Data: []byte("MemTotal: 16 kB\nMemAvailable:    8 kB\nSwapFree:  4 kB\n")},
			"proc/self/cgroup": {Data: []byte(c.groups + "\n")},
		}
		for file, limit := range c.limits {
			root["sys/fs/cgroup/"+file] = &fstest.MapFile{Data: []byte(limit + "\n")}
		}
		assert.Equal(t, c.want, sysmem.Read(root), name)
	}
	assert.Equal(t, sysmem.Room{Resident: math.MaxInt64, WithSwap: math.MaxInt64}, sysmem.Read(fstest.MapFS{}))
}

// FuzzGroups takes a text as the name of the process's group, and as further lines. A limit at the root binds them all.
func FuzzGroups(f *testing.F) {
	f.Add("/job_7/step_0")
	f.Add("/../../outside (deleted)\n4:cpu,memory:/a:b")
	f.Fuzz(func(t *testing.T, group string) {
		room := sysmem.Read(fstest.MapFS{
			"proc/self/cgroup":         {Data: []byte("0::" + group)},
			"sys/fs/cgroup/memory.max": {Data: []byte("1000\n")},
		})
		require.Equal(t, sysmem.Room{Resident: 1000, WithSwap: 1000}, room)
	})
}
