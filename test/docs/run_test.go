package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/test/internal/proc"
)

var (
	// A line is run if it is one of these commands, with no pipe and no variable,
	local = regexp.MustCompile(`^(verbena (run|bench|sim|dump)|\./examples/\w+)( [^|&;$]*)?$`)
	// and if it names no host, address, interface or module.
	remote = regexp.MustCompile(` (--?(host\w*|machinefile|f|H|rsh|link|interface|multicast))\b|\d\.\d+\.\d|\S:\d{4}|@`)

	built   = strings.NewReplacer("go run ./tools/verbena", "verbena", "go run ./examples/", "./examples/")
	remark  = regexp.MustCompile(`\s+#.*`)
	example = regexp.MustCompile(`\./examples/\w+`)
	number  = regexp.MustCompile(`\d+(\.\d+)?`)
)

// script returns what to run for a line, or "".
func (l line) script() string {
	text := built.Replace(remark.ReplaceAllString(strings.TrimSpace(l.text), ""))
	if !local.MatchString(text) || remote.MatchString(text) {
		return ""
	}
	if strings.HasPrefix(text, "verbena bench ") { // the figures are of no interest
		if text += " --rounds 1 --iterations 2"; !strings.Contains(text, "--sizes") {
			text += " --sizes 8"
		}
	}
	return text
}

func TestCommandsRun(t *testing.T) {
	testenv.Slow(t)
	pages, packages := manual(t), []string{"./examples/cg"}
	for _, p := range pages {
		for _, b := range p.blocks {
			for _, l := range b.commands() {
				packages = append(packages, example.FindAllString(l.script(), -1)...)
			}
		}
	}
	examples := t.TempDir()
	require.NoError(t, testenv.Build(examples, proc.Environ(), slices.Compact(slices.Sorted(slices.Values(packages)))...))

	for _, p := range pages {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			dir, output := workplace(t, examples), ""
			for _, b := range p.blocks {
				if b.language == "text" && b.adjoins && output != "" {
					want := shape(b.text())
					assert.Empty(t, want[quoted(want, shape(output)):], "%v: the output was\n%s", b.fence, output)
				}
				output = ""
				for _, l := range b.commands() {
					output += run(t, dir, l)
				}
			}
		})
	}
}

// workplace returns a directory with the built examples, and with the files that the manual assumes.
func workplace(t *testing.T, examples string) string {
	recording, err := filepath.Abs("../testdata/rxe-rping.pcap")
	require.NoError(t, err)
	dir := t.TempDir()
	for name, target := range map[string]string{"examples": examples, "solver": filepath.Join(examples, "cg"), "job.pcap": recording} {
		require.NoError(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "flows.csv"), []byte("src,dst,bytes\n0,5,1M\n"), 0o666))
	return dir
}

func run(t *testing.T, dir string, l line) string {
	if l.script() == "" {
		return ""
	}
	c := proc.New(t, "/bin/sh", "-c", "exec "+l.script())
	// With no other variable it finds no scheduler, and with no other program no ssh.
	c.Dir, c.Env = dir, []string{"PATH=" + filepath.Dir(programs.Path(t, "verbena")), "HOME=" + dir}
	o := c.Run()
	t.Log(l, l.script())
	assert.Zero(t, o.Status, "%v: %s", l, o.Stderr)
	return o.Stdout + o.Stderr
}

// shape returns the lines of output, without their numbers or alignment.
func shape(output string) []string { return statements(number.ReplaceAllString(output, "0")) }
