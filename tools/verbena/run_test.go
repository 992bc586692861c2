package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRanksMeet(t *testing.T) {
	assert.Equal(t,
		[]string{"0 of 3 met rank 1, 3 local", "1 of 3 met rank 2, 3 local", "2 of 3 met rank 0, 3 local"},
		newJob(t, "-n", "3", rankProgram, "init,meet,finalize").succeed())
	assert.Equal(t,
		[]string{"0 of 3 met rank 1, 2 local", "1 of 3 met rank 2, 2 local", "2 of 3 met rank 0, 1 local"},
		newJob(t, onHosts(twoHosts, "-n", "3", rankProgram, "init,meet,finalize")...).succeed())
}

func TestRanksCanAskWhereAllAre(t *testing.T) {
	const ask = `for line in 'init pmi_version=1' 'get key=PMI_process_mapping' finalize; do
		echo "cmd=$line" >&3; read -r reply <&3; echo "$reply"; done`
	assert.Contains(t, newJob(t, onHosts(twoHosts, "-n", "3", "sh", "-c", ask)...).succeed(), "cmd=get_result rc=0 value=(vector,(0,1,2),(1,1,1))")
}

func TestWrapperRunsTwoProgramsInTurn(t *testing.T) {
	got := newJob(t, "-n", "2", "sh", "-c", `"$0" $1 && "$0" $1`, rankProgram, "init,meet,finalize").succeed()
	assert.Len(t, got, 4)
}

func TestPathThatIsUnsetStaysSo(t *testing.T) {
	j := newJob(t, "/usr/bin/env")
	j.Env = []string{"HOME=" + t.TempDir()}
	assert.NotContains(t, j.succeed(), "PATH=")
}

func TestPlainProgramIsOneRankByDefault(t *testing.T) {
	assert.Equal(t, outcome{stdout: "0 1 localhost\n"}, newJob(t, "sh", "-c", "echo $PMI_RANK $PMI_SIZE $VERBENA_HOST").run())
}

func TestArgumentsStayExactL15(t *testing.T) {
	everywhere(t, func(t *testing.T, newJob func(...string) *job) {
		const want = "[-n][two  words][][$(echo no) 'a' \"b\" *][--help][\xff]"
		got := newJob("-n", "2", "printf", "[%s]", "-n", "two  words", "", `$(echo no) 'a' "b" *`, "--help", "\xff").succeed()
		assert.Equal(t, []string{want, want}, got)
	})
}

func TestDirectoryAndSettingsReachRanks(t *testing.T) {
	everywhere(t, func(t *testing.T, newJob func(...string) *job) {
		j := newJob("-n", "2", "sh", "-c", `echo "$(cat marker) $VERBENA_OTHER $PMI_SIZE"`)
		j.Dir = t.TempDir()
		j.Env = append(j.Env, "VERBENA_OTHER=a 'b'", "PMI_SIZE=99")
		require.NoError(t, os.WriteFile(filepath.Join(j.Dir, "marker"), []byte("here"), 0o644))
		assert.Equal(t, []string{"here a 'b' 2", "here a 'b' 2"}, j.succeed())
	})
}

func TestWireFlagComesBeforeTheEnvironment(t *testing.T) {
	everywhere(t, func(t *testing.T, newJob func(...string) *job) {
		withVariable := func(name string, flags ...string) *job {
			j := newJob(append(flags, "-n", "2", "sh", "-c", "echo $VERBENA_WIRE")...)
			j.Env = append(j.Env, "VERBENA_WIRE="+name)
			return j
		}
		assert.Equal(t, []string{"iwarp-udp", "iwarp-udp"}, withVariable("iwarp-udp").succeed())
		assert.Equal(t, []string{"iwarp-tcp", "iwarp-tcp"}, withVariable("iwarp-udp", "--wire", "iwarp-tcp").succeed())

		o := withVariable("tin").run()
		assert.Equal(t, 1, o.status)
		assert.Empty(t, o.stdout)
		assert.Contains(t, o.stderr, `VERBENA_WIRE: unknown wire "tin"`)
	})
}

func TestProgramForms(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"go.mod":        "module example.test/m\n\ngo 1.26\n",
		"hello/main.go": "package main\n\nfunc main() { println(\"hello\") }\n",
		"broken/bad.go": "package main\n\nfunc main() { missing() }\n",
		"lib/lib.go":    "package lib\n",
		"in-directory":  "#!/bin/sh\necho hello >&2\n",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755))
	}
	for name, test := range map[string]struct {
		args   []string
		status int
		stderr string
	}{
		"directory":      {[]string{"./hello"}, 0, "hello\n"},
		"file":           {[]string{"hello/main.go"}, 0, "hello\n"},
		"import path":    {[]string{"example.test/m/hello"}, 0, "hello\n"},
		"on other hosts": {onHosts(twoHosts, "hello"), 0, "hello\n"},
		"bare name":      {[]string{"in-directory"}, 0, "hello\n"},
		"compile error":  {[]string{"./broken"}, 1, "undefined: missing"},
		"library":        {[]string{"./lib"}, 1, "no main packages"},
	} {
		t.Run(name, func(t *testing.T) {
			temp := t.TempDir()
			j := newJob(t, test.args...)
			j.Dir, j.Env = dir, append(j.Env, "TMPDIR="+temp)
			o := j.run()
			assert.Equal(t, test.status, o.status)
			assert.Contains(t, o.stderr, test.stderr)
			for _, place := range []string{dir, temp} {
				left, err := filepath.Glob(filepath.Join(place, ".verbena*"))
				require.NoError(t, err)
				assert.Empty(t, left)
			}
		})
	}
}

func TestBadCommandLines(t *testing.T) {
	for _, test := range []struct {
		args   []string
		status int
		stderr string
	}{
		{nil, 1, "no program to run"},
		{[]string{"-n", "0", "true"}, 1, "at least 1 rank, not 0"},
		{[]string{"-n", "many", "true"}, 1, `"many"`},
		{[]string{"--nonsense", "true"}, 1, "unknown flag: --nonsense"},
		{[]string{"--wire", "tcp", "true"}, 1, `unknown wire "tcp": choose roce, iwarp-udp or iwarp-tcp`},
		{onHosts("", "true"), 1, "--host names no host"},
		{onHosts("127.0.0.1,,127.0.0.2", "true"), 1, "a host name is empty"},
		{onHosts("-v", "true"), 1, `"-v" starts with '-'`},
		{onHosts("127.0.0.1 127.0.0.2", "true"), 1, "is not a host name"},
		{[]string{"--rsh", "", "--host", twoHosts, "true"}, 1, "remote shell command is empty"},
		{[]string{"--rsh", "no-such-shell", "--host", twoHosts, "true"}, 1, `"no-such-shell": executable file not found`},
		{[]string{"no-such-program"}, 127, `"no-such-program": executable file not found`},
		{[]string{"./absent.go"}, 127, "absent.go: no such file"},
		{[]string{os.DevNull}, 126, "permission denied"},
		{onHosts(twoHosts, "./absent"), 127, "absent: no such file"},
		{[]string{"--hostfile", "absent", "true"}, 1, "absent: no such file"},
		{onHosts(twoHosts, "-f", "absent", "true"), 1, "either --host or --hostfile"},
		{[]string{"-n", "99999999999", "true"}, 1, "at most 1048576 ranks"},
		{[]string{"-ppn", "0", "true"}, 1, "from 1 to"},
		{[]string{"-np"}, 1, "needs an argument"},
		{[]string{"-x", "NO_SUCH_VARIABLE", "true"}, 1, "a variable that is set"},
		{[]string{"--bind-to", "cpu", "true"}, 1, "one of core, none, share, socket"},
		{[]string{"--time-limit", "-1", "true"}, 1, "such as 90s"},
		{[]string{"--wdir", "/no/such/place", "true"}, 127, "cannot enter the working directory"},
		{[]string{"--output-dir", os.DevNull, "true"}, 1, "cannot create the output files"},
		{[]string{"true", ":"}, 1, "no program to run"},
		{[]string{"true", ":", "-n", "-1", "true"}, 1, "at least 1 rank, not -1"},
		{[]string{"true", ":", "--tag-output", "true"}, 1, `after ":": unknown flag: --tag-output`},
	} {
		o := newJob(t, test.args...).run()
		assert.Equal(t, test.status, o.status, test.args)
		assert.Contains(t, o.stderr, test.stderr)
	}
}
