//go:build !linux

package mpi

// networkStack names the machine, which has only one.
func networkStack(hostname string) string { return hostname }

// processorPool names the machine, all of whose processors the process may use.
func processorPool(hostname string) string { return hostname }

// controlGroup names none, as only Linux has them.
func controlGroup() string { return "" }
