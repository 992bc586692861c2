package program

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// A source is what to give go build, and where to run it: source in another module builds only from inside that module.
type source struct{ dir, target string }

// command returns the arguments of a go command that leaves the program in out, under its usual name, and that refuses a
// package which is not main.
func (s source) command(out string) []string {
	if s.dir == "" && strings.Contains(s.target, "@") {
		// go build takes no version, and go install cannot be told where to put a program for another platform.
		return []string{"run", "-exec", "cp", s.target, out}
	}
	return []string{"build", "-buildvcs=false", "-o", out + "/", s.target}
}

// build returns the path of the program for a platform, which it builds the first time. The caller holds the lock.
func (p *Program) build(ctx context.Context, platform Platform) (string, error) {
	b, ok := p.builds[platform]
	if !ok {
		switch b.path, b.err = p.buildAnew(ctx, platform); {
		case b.err == nil:
		case p.path == "" && p.source.dir == "":
			b.err = fmt.Errorf("%s is not a file, and does not build as a Go package: %w", p.name, b.err)
		case platform == thisHost:
			b.err = fmt.Errorf("cannot build %s: %w", p.name, b.err)
		default:
			b.err = fmt.Errorf("cannot build %s for %s: %w", p.name, platform, b.err)
		}
		if p.builds == nil {
			p.builds = map[Platform]build{}
		}
		p.builds[platform] = b
	}
	return b.path, b.err
}

func (p *Program) buildAnew(ctx context.Context, platform Platform) (string, error) {
	if ctx.Err() != nil { // Close may have run
		return "", ctx.Err()
	}
	dir, err := os.MkdirTemp("", ".verbena-run-")
	if err != nil {
		return "", err
	}
	p.scratch = append(p.scratch, dir)
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	args := p.source.command(dir)
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr = p.source.dir, os.Stderr
	if system, arch, ok := strings.Cut(string(platform), "/"); ok {
		cmd.Env = append(cmd.Environ(), "GOOS="+system, "GOARCH="+arch)
		if os.Getenv("CGO_ENABLED") == "" {
			cmd.Env = append(cmd.Env, "CGO_ENABLED=0") // or the program would need this host's C library
		}
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // so that the compilers are interrupted too
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) }
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("go %s: %w", args[0], err)
	}
	built, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	if len(built) != 1 {
		return "", fmt.Errorf("it names %d programs, not one", len(built))
	}
	return filepath.Join(dir, built[0].Name()), nil
}
