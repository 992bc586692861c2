package launch

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/verbena-mpi/verbena/tools/internal/hostfile"
)

// A Shell is the way to run a command on another host. The zero Shell is ssh.
type Shell struct {
	// Words, if any, are run with a host and a shell command as their last arguments, as ssh is.
	Words []string
	// Scheduler is what granted the hosts. Slurm's are reached through srun, unless there are Words.
	Scheduler hostfile.Scheduler
}

// ParseShell takes a command for the name of a program, spaces and all, or failing that for words like "ssh -p 22".
func ParseShell(command string) ([]string, error) {
	if _, err := exec.LookPath(command); err == nil {
		return []string{command}, nil
	}
	if words := strings.Fields(command); len(words) > 0 {
		return words, nil
	}
	return nil, errors.New("the remote shell command is empty")
}

// sshOptions follow the user's own, which therefore win. In batch mode an unknown host key is an error. A RemoteCommand
// that is configured for logins, such as tmux, would make ssh refuse ours.
var sshOptions = []string{"-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=20", "-o", "RemoteCommand=none"}

// command returns one that runs words on host.
func (s Shell) command(host string, words ...string) *exec.Cmd {
	if len(s.Words) == 0 && s.Scheduler == hostfile.Slurm {
		return detached(srun(host, words, os.Environ()))
	}
	args := []string{"ssh"}
	if len(s.Words) > 0 {
		args = append(args[:0], s.Words...)
	}
	if filepath.Base(args[0]) == "ssh" {
		args = append(args, sshOptions...)
	}
	env := append(os.Environ(), "SSH_ASKPASS_REQUIRE=never") // for a jump host, or a script around ssh
	return detached(append(args, host, "exec "+shellQuote(words)), env)
}

// isLocal reports whether host needs no remote shell. A user who names a shell gets it for this host's own name too.
func (s Shell) isLocal(host string) bool {
	own, _ := os.Hostname()
	return host == Localhost || host == own && len(s.Words) == 0 && s.Scheduler != hostfile.Slurm
}

// What ssh says when it fails.
var (
	sshRefused = regexp.MustCompile(`Permission denied|Host key verification failed|Too many authentication failures`)
	// sshd drops connections at random while more than its MaxStartups have yet to log in, as at a jump host.
	sshDropped = regexp.MustCompile(`_exchange_identification|(?m)^Connection (closed|reset) by \S+ port`)
)

// persistence returns for how long to try again to reach a host, after a remote shell has failed thus.
func (s Shell) persistence(status int, said string) time.Duration {
	const sshFailed = 255
	switch {
	case status != sshFailed || sshRefused.MatchString(said):
		return 0
	case s.Scheduler == hostfile.Kubeflow: // it starts the launcher while workers may be pulling their image
		return 10 * time.Minute
	case sshDropped.MatchString(said):
		return 20 * time.Second
	}
	return 0
}

// unquotable escapes what is special even between single quotes: a backslash in fish, and an exclamation mark in csh.
var unquotable = strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`, `!`, `'\!'`)

// shellQuote returns text that a login shell splits into exactly these words.
func shellQuote(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + unquotable.Replace(word) + "'"
	}
	return strings.Join(quoted, " ")
}

// detached returns a command that cannot prompt, and that is out of reach of signals to the launcher's process group,
// so that it lives to clean up.
//
// With a terminal that takes a new session, where ssh fails with its reason instead of stopping at a prompt. Without
// one a new group is enough, and better: Linux may schedule each session apart, so that ranks cannot yield to each other.
func detached(args, env []string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = env
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if tty, err := os.Open("/dev/tty"); err == nil {
		tty.Close()
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	}
	return cmd
}
