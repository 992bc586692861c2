// Package program turns the PROGRAM of a command line into something that can be run, and builds it if it is Go source.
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

// A Program is ready to be run from the working directory.
type Program struct {
	// Path is a file, or a name to look up in PATH.
	Path    string
	scratch string // the directory that holds what was built
}

// Prepare returns the program that name stands for: a command in PATH, an executable file, or the result of building a
// .go file, a directory or an import path. A name that is none of these here is left for the job's hosts to find.
//
// If shared is set, what is built goes under the working directory where possible, as other hosts can see that.
func Prepare(ctx context.Context, name string, shared bool) (Program, error) {
	if _, err := exec.LookPath(name); err == nil && !strings.HasSuffix(name, ".go") {
		return Program{Path: name}, nil
	}
	bare := !strings.Contains(name, "/")
	var src source
	switch info, err := os.Stat(name); {
	case err == nil && info.IsDir():
		src = source{dir: name, target: "."}
	case strings.HasSuffix(name, ".go") && err == nil:
		src = source{dir: filepath.Dir(name), target: "./" + filepath.Base(name)}
	case err == nil && bare:
		return Program{Path: "./" + name}, nil
	case err != nil && !bare && !strings.ContainsAny(name[:1], "./-"):
		src = source{target: name}
	default:
		return Program{Path: name}, nil
	}
	p, err := src.build(ctx, shared)
	switch {
	case err == nil:
		return p, nil
	case src.dir == "":
		return Program{}, fmt.Errorf("%s is not a file, and does not build as a Go package: %w", name, err)
	}
	return Program{}, fmt.Errorf("cannot build %s: %w", name, err)
}

// Remove deletes what was built.
func (p Program) Remove() { os.RemoveAll(p.scratch) }

// A source is what to give go build, and where to run it: source in another module builds only from inside that module.
type source struct{ dir, target string }

func (s source) build(ctx context.Context, shared bool) (Program, error) {
	scratch, err := makeScratch(shared)
	if err != nil {
		return Program{}, err
	}
	p := Program{scratch: scratch}
	if p.Path, err = s.buildInto(ctx, scratch); err != nil {
		p.Remove()
		return Program{}, err
	}
	return p, nil
}

func (s source) buildInto(ctx context.Context, dir string) (string, error) {
	// Given a directory, go build names the program as usual, and refuses a package that is not main.
	cmd := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", dir+"/", s.target)
	cmd.Dir, cmd.Stderr = s.dir, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // so that the compilers are interrupted too
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) }
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("go build: %w", err)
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

// makeScratch returns the absolute path of a new directory. The dot hides it from the go command's patterns.
func makeScratch(shared bool) (string, error) {
	const pattern = ".verbena-run-"
	if shared {
		if dir, err := os.MkdirTemp(".", pattern); err == nil {
			return filepath.Abs(dir)
		}
	}
	dir, err := os.MkdirTemp("", pattern)
	if err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}
