//go:build !linux || verbena_portable

package agent

import "syscall"

// Without Linux's subreapers, a rank's process group is the only hold on its descendants. One that leaves the group
// outlives the job.

func rankAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func adoptOrphans() {}

func killDescendants() {}
