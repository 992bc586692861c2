// Package program finds the files that a job's hosts need, and builds those that are Go source for each host's platform.
package program

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/verbena-mpi/verbena/tools/internal/cache"
	"github.com/verbena-mpi/verbena/tools/internal/control"
)

const module = "github.com/verbena-mpi/verbena"

// A Program is a file, or source from which to build one. It is safe for concurrent use.
type Program struct {
	name string // as the user gave it
	// path is a file, a name to look up in PATH, or empty for source.
	path   string
	source *source // for the platforms that path does not serve

	mu      sync.Mutex
	builds  map[Platform]build
	copies  map[Platform]Copy
	scratch []string
}

type build struct {
	path string
	err  error
}

// A Copy is what the launcher can offer to the hosts of one platform.
type Copy struct {
	control.File
	Content *cache.Content // nil if the file has no ID
}

// Find returns the program that name stands for: a command in PATH, a file, a .go file, a directory or an import path,
// which may end in @VERSION. A name that is none of these here is left for the job's hosts to find.
func Find(name string) *Program {
	if _, err := exec.LookPath(name); err == nil && !strings.Contains(name, "/") && !strings.HasSuffix(name, ".go") {
		return &Program{name: name, path: name}
	}
	switch info, err := os.Stat(name); {
	case err == nil && info.IsDir():
		return &Program{name: name, source: &source{dir: name, target: "."}}
	case err == nil && strings.HasSuffix(name, ".go"):
		return &Program{name: name, source: &source{dir: filepath.Dir(name), target: "./" + filepath.Base(name)}}
	case err == nil:
		return File(name)
	case strings.Contains(name, "/") && !strings.ContainsAny(name[:1], "./-"):
		return &Program{name: name, source: &source{target: name}}
	}
	return &Program{name: name, path: name}
}

// File returns the file at path, whatever is in it.
func File(path string) *Program {
	p := &Program{name: path, path: path}
	if absolute, err := filepath.Abs(path); err == nil {
		p.path = absolute
	}
	return p
}

// Self returns the running command. For another platform it is built from the source that it was itself built from, if
// that is still there, or else from its own version. One that has no version takes the one that the current module requires.
func Self() (*Program, error) {
	path, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("cannot find this executable: %w", err)
	}
	src := source{target: module + "/tools/verbena"}
	// The go command marks a build from a changed checkout with +dirty.
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") && !strings.HasSuffix(info.Main.Version, "+dirty") {
		src.target += "@" + info.Main.Version
	}
	if _, file, _, _ := runtime.Caller(0); filepath.IsAbs(file) {
		dir := filepath.Join(filepath.Dir(file), "../../verbena")
		if _, err := os.Stat(dir); err == nil {
			src = source{dir: dir, target: "."}
		}
	}
	return &Program{name: "verbena", path: path, source: &src}, nil
}

// Is reports whether two programs are one file.
func (p *Program) Is(other *Program) bool { return p.path != "" && p.path == other.path }

// Local returns the path by which this host runs the program.
func (p *Program) Local(ctx context.Context) (string, error) {
	if p.path != "" {
		return p.path, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.build(ctx, thisHost)
}

// For returns the copy for other hosts of a platform.
func (p *Program) For(ctx context.Context, platform Platform) (_ Copy, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c, ok := p.copies[platform]; ok {
		return c, nil
	}
	path := p.path
	if p.source != nil && (path == "" || platform != Native) {
		if path, err = p.build(ctx, platform); err != nil {
			return Copy{}, err
		}
	}
	if p.copies == nil {
		p.copies = map[Platform]Copy{}
	}
	p.copies[platform] = open(path, platform)
	return p.copies[platform], nil
}

// open offers no content if the file is missing here, or cannot run there. The host may have one of its own.
func open(path string, platform Platform) Copy {
	c := Copy{File: control.File{Path: path, Installed: installed(path)}}
	if !strings.Contains(path, "/") {
		path, _ = exec.LookPath(path)
	}
	content, err := cache.Open(path)
	if err != nil {
		return c
	}
	if builtFor, runs := platform.runs(content.Reader()); !runs {
		content.Close()
		c.Unfit = fmt.Sprintf("the launcher's copy is for %s, not %s: name the Go package, to have it built for each host", builtFor, platform)
		return c
	}
	c.Content, c.ID, c.Size, c.Owner = content, content.ID, content.Size, content.Owner
	if usesVerbena(content.Reader()) { // a host's own may be left from an earlier go install, and would join unnoticed
		c.Path, c.Installed = path, false
	}
	return c
}

func usesVerbena(file io.ReaderAt) bool {
	info, err := buildinfo.Read(file)
	return err == nil && slices.ContainsFunc(append(info.Deps, &info.Main), func(m *debug.Module) bool { return m.Path == module })
}

// installed reports whether a file belongs to the system, and so may depend on that host's libraries.
func installed(path string) bool {
	return !strings.Contains(path, "/") || slices.ContainsFunc([]string{"/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/"},
		func(dir string) bool { return strings.HasPrefix(path, dir) })
}

// Close deletes what was built. It waits for a build that is under way, so end that one's context first.
func (p *Program) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.copies {
		if c.Content != nil {
			c.Content.Close()
		}
	}
	for _, dir := range p.scratch {
		os.RemoveAll(dir)
	}
}
