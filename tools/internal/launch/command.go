package launch

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// agentCommand returns the command that runs the job's agent on host.
func (j Job) agentCommand(host string) (*exec.Cmd, error) {
	args := j.Agent
	if host != localhost {
		args = append(splitCommand(j.RemoteShell), host, "exec "+shellQuote(j.Agent))
		if len(args) == 2 {
			return nil, errors.New("the remote shell command is empty")
		}
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.SysProcAttr = detached()
	return cmd, nil
}

// splitCommand takes a command for the name of a program, spaces and all, or failing that for words like "ssh -p 22".
func splitCommand(command string) []string {
	if _, err := exec.LookPath(command); err == nil {
		return []string{command}
	}
	return strings.Fields(command)
}

// shellQuote returns text that a POSIX shell splits into exactly these words.
func shellQuote(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

// detached keeps a child out of reach of signals to the launcher's process group, so that it lives to clean up.
//
// With a terminal that takes a new session, where ssh fails with its reason instead of stopping at a prompt. Without
// one a new group is enough, and better: Linux may schedule each session apart, so that ranks cannot yield to each other.
func detached() *syscall.SysProcAttr {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return &syscall.SysProcAttr{Setpgid: true}
	}
	tty.Close()
	return &syscall.SysProcAttr{Setsid: true}
}
