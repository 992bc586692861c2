package mpi

import (
	"cmp"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

func bootID(hostname string) string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return cmp.Or(string(boot), hostname)
}

// networkStack names the kernel and the process's network namespace.
func networkStack(hostname string) string {
	namespace, _ := os.Readlink("/proc/self/ns/net")
	return bootID(hostname) + cmp.Or(namespace, hostname)
}

// processorPool names the kernel, and those of its processors that the process is bound to.
func processorPool(hostname string) string {
	const maxCPUs = 8192 // Linux refuses to fill a set that is smaller than its own
	allowed := unix.NewCPUSet(maxCPUs)
	_ = unix.SchedGetaffinityDynamic(0, allowed) // if it fails, the ranks count as unbound
	return fmt.Sprint(bootID(hostname), allowed)
}

// controlGroup names the process's own, which is the only one whose quota Go heeds. The path is the same in all containers.
func controlGroup() string {
	path, _ := os.ReadFile("/proc/self/cgroup")
	namespace, _ := os.Readlink("/proc/self/ns/cgroup")
	return namespace + string(path)
}
