//go:build linux && !verbena_portable

package agent

import (
	"fmt"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/tools/internal/control"
)

// maxCPUs is the most that Linux can be built for. It refuses to fill a set that is smaller than its own.
const maxCPUs = 8192

// bind returns the processors of each rank, out of those that the agent may use. Ranks share them if there are too few.
func bind(binding control.Binding, ranks int) ([][]int, error) {
	cpus := make([][]int, ranks)
	if binding == control.Unbound {
		return cpus, nil
	}
	allowed := unix.NewCPUSet(maxCPUs)
	if err := unix.SchedGetaffinityDynamic(0, allowed); err != nil {
		return nil, err
	}
	units := group(allowed, "thread_siblings_list")
	if binding == control.ToSocket {
		units = group(allowed, "physical_package_id")
	}
	for i := range cpus {
		first, end := i*len(units)/ranks, (i+1)*len(units)/ranks
		switch binding {
		case control.ToCore:
			cpus[i] = units[i%len(units)]
		case control.ToSocket:
			cpus[i] = units[first]
		default:
			cpus[i] = slices.Concat(units[first:max(end, first+1)]...)
		}
	}
	return cpus, nil
}

// group puts together the processors that agree in a file of their topology. One that lacks the file stays alone.
func group(allowed unix.CPUSetDynamic, file string) (units [][]int) {
	index := map[string]int{}
	for cpu, left := 0, allowed.Count(); left > 0; cpu++ {
		if !allowed.IsSet(cpu) {
			continue
		}
		left--
		key, err := os.ReadFile(fmt.Sprintf("/sys/devices/system/cpu/cpu%d/topology/%s", cpu, file))
		i, seen := index[string(key)]
		if !seen || err != nil {
			i, index[string(key)], units = len(units), len(units), append(units, nil)
		}
		units[i] = append(units[i], cpu)
	}
	return units
}

// confined calls start on a thread that may use only cpus, so that its child is bound from its first instruction.
func confined(cpus []int, start func() error) error {
	if cpus == nil {
		return start()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before, set := unix.NewCPUSet(maxCPUs), unix.NewCPUSet(maxCPUs)
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	if err := unix.SchedGetaffinityDynamic(0, before); err != nil {
		return err
	}
	if err := unix.SchedSetaffinityDynamic(0, set); err != nil {
		return fmt.Errorf("bind to processors %v: %w", cpus, err)
	}
	defer func() { _ = unix.SchedSetaffinityDynamic(0, before) }()
	return start()
}
