package launch

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"strings"

	"github.com/verbena-mpi/verbena/tools/internal/control"
	"github.com/verbena-mpi/verbena/tools/internal/program"
)

// AgentName is the subcommand that runs an agent. Its argument, if any, is the directory of the host's cache. With the
// flag --identify it prints the ID of its executable instead.
const AgentName = "agent"

//go:embed bootstrap.sh
var bootstrap string

// wanted starts the line by which the script asks for an agent.
const wanted = "verbena is wanted for "

// agentCommand returns one that runs an agent on a host.
func (j Job) agentCommand(ctx context.Context, h *host) (*exec.Cmd, error) {
	if !h.remote {
		self, err := j.Agent.Local(ctx)
		return detached([]string{self, AgentName}, nil), err
	}
	self, err := j.Agent.For(ctx, program.Native)
	if err != nil {
		return nil, err
	}
	if self.Content == nil {
		return nil, fmt.Errorf("cannot read %s", self.Path)
	}
	script := strings.Join(strings.Fields(regexp.MustCompile(`(?m)^#.*`).ReplaceAllString(bootstrap, "")), " ")
	return j.Shell.command(h.name, "/bin/sh", "-c", script, "sh", self.Path, self.ID, j.Cache), nil
}

// awaitAgent reads up to the agent's banner, and sends the agent first if the script asks for it. Other lines, such as a
// login shell's greeting, are kept only to explain a failure.
func (j Job) awaitAgent(ctx context.Context, k *link) error {
	var unsent error // why the host had to look for a verbena of its own
	for {
		line, err := k.readLine()
		if err != nil {
			return errors.Join(k.ended(err, "before the agent started"), unsent)
		}
		if announced, err := control.Announced(line); announced {
			if err != nil {
				return errors.Join(err, unsent)
			}
			return nil
		}
		if uname, ok := strings.CutPrefix(line, wanted); ok {
			system, machine, _ := strings.Cut(uname, " ")
			unsent = j.sendAgent(ctx, k, program.FromUname(system, machine))
		} else {
			k.chatter.keep(line)
		}
	}
}

// sendAgent leaves a failure to write for the next read to explain.
func (j Job) sendAgent(ctx context.Context, k *link, platform program.Platform) error {
	agent, err := j.Agent.For(ctx, platform)
	fmt.Fprintln(k.stdin, agent.Size, rand.Text())
	if agent.Content == nil {
		return errors.Join(err, fmt.Errorf("it needs this release of verbena for %s in its PATH", platform))
	}
	return k.upload(agent.Content.Reader(), func(piece []byte) bool {
		_, err := k.stdin.Write(piece)
		return err == nil
	})
}

// upload hands a file to send in pieces, until that returns false. A piece that is not taken counts as silence.
func (k *link) upload(file *io.SectionReader, send func(piece []byte) bool) error {
	piece := make([]byte, 128<<10)
	for left, open := file.Size(), true; left > 0 && open; left -= int64(len(piece)) {
		piece = piece[:min(left, int64(len(piece)))]
		if _, err := io.ReadFull(file, piece); err != nil {
			k.stdin.Close() // the host waits for the rest
			return fmt.Errorf("cannot read a file to copy: %w", err)
		}
		k.await(func() { open = send(piece) })
	}
	return nil
}
