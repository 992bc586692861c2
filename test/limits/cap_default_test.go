//go:build !linux

package limits

// capMemory does nothing, as only Linux enforces such a limit.
func capMemory() error { return nil }
