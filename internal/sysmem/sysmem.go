// Package sysmem says how much memory the process could take. Linux grants more, and then kills a process.
package sysmem

import (
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Room is the bytes that are available, within the limits of the process's control groups. What is not known is
// [math.MaxInt64].
type Room struct{ Resident, WithSwap int64 }

var unknown = Room{math.MaxInt64, math.MaxInt64}

// Read finds the room from the /proc and /sys under a Linux system's root.
func Read(root fs.FS) Room {
	room, limit := unknown, groupLimit(root)
	if free, ok := numberAfter(root, "proc/meminfo", "MemAvailable:"); ok {
		swap, _ := numberAfter(root, "proc/meminfo", "SwapFree:")
		room = Room{free << 10, (free + swap) << 10}
	}
	return Room{min(room.Resident, limit), min(room.WithSwap, limit)}
}

// groupLimit is the least limit of the process's group and those above it: Slurm and systemd set theirs on an ancestor.
// A container may have its own group mounted as the root, and then the levels below are missing.
func groupLimit(root fs.FS) int64 {
	least := int64(math.MaxInt64)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		_, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		mount, file := "sys/fs/cgroup", "memory.max"
		if slices.Contains(strings.Split(controllers, ","), "memory") { // version 1
			mount, file = "sys/fs/cgroup/memory", "memory.limit_in_bytes"
		} else if controllers != "" {
			continue
		}
		for group = path.Clean("/" + group); ; group = path.Dir(group) {
			if limit, ok := numberAfter(root, path.Join(mount, group, file), ""); ok {
				least = min(least, limit)
			}
			if group == "/" {
				break
			}
		}
	}
	return least
}

// numberAfter returns the number that follows a label in a file, if there is one.
func numberAfter(root fs.FS, file, label string) (int64, bool) {
	text, _ := fs.ReadFile(root, file)
	_, rest, _ := strings.Cut(string(text), label)
	for word := range strings.FieldsSeq(rest) {
		n, err := strconv.ParseInt(word, 10, 64)
		return n, err == nil
	}
	return 0, false
}
