package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
)

// execute runs the command in this process, and returns its output.
func execute(t *testing.T, args ...string) string {
	var out, notes strings.Builder
	root := rootCommand()
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(&notes)
	require.NoError(t, root.Execute(), args)
	return out.String()
}

// complete asks what the shell does at the end of a line.
func complete(t *testing.T, line string) string {
	words := append([]string{cobra.ShellCompNoDescRequestCmd}, strings.Split(line, " ")...)
	return strings.Join(strings.Fields(execute(t, words...)), " ")
}

func TestUnknownShellOrTopicIsAnError(t *testing.T) {
	for line, want := range map[string]string{
		"completion": "bash, fish", "completion ksh": "bash, fish", "help nope": `unknown command "nope"`,
	} {
		var out strings.Builder
		root := rootCommand()
		root.SetArgs(strings.Fields(line))
		root.SetOut(&out)
		assert.ErrorContains(t, root.Execute(), want)
		assert.Empty(t, out.String())
	}
	assert.Contains(t, execute(t, "help", "run"), "verbena run")
}

func eachCommand(cmd *cobra.Command, f func(*cobra.Command)) {
	if !cmd.Hidden {
		f(cmd)
		for _, sub := range cmd.Commands() {
			eachCommand(sub, f)
		}
	}
}

func TestCompletion(t *testing.T) {
	files, directories := fmt.Sprint(":", cobra.ShellCompDirectiveDefault), fmt.Sprint(":", cobra.ShellCompDirectiveFilterDirs)
	only := fmt.Sprint(":", cobra.ShellCompDirectiveNoFileComp)
	unfinished := fmt.Sprint(":", cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveNoSpace)
	for line, want := range map[string]string{
		"d":                                      "doctor dump " + only,
		"run ":                                   files,
		"run --wi":                               "--wire --without-extensions " + only,
		"run --wire ":                            "roce iwarp-udp iwarp-tcp " + only,
		"run -np 4 --wire=iwarp-t":               "iwarp-tcp " + only,
		"run -bind-to s":                         "share socket " + only,
		"run -n ":                                only,
		"run -f ":                                files,
		"run --multicast ":                       files,
		"run --oversubscribe":                    only,
		"run ./solver --wire ":                   files,
		"run ./solver : -wdir ":                  directories,
		"run --algorithms bcast=chain,scan=ch":   "bcast=chain,scan=chain " + only,
		"run --controller f":                     "fixed: " + unfinished,
		"bench floor mpi-b":                      "mpi-bw mpi-bibw " + only,
		"bench --transport u":                    "uc ud " + only,
		"tune barrier allr":                      "allreduce " + only,
		"tune -o ":                               files,
		"doctor ":                                only,
		"doctor --cache ":                        directories,
		"doctor --without-extensions full-packe": "full-packets " + only,
		"dump ":                                  files,
		"dump job.pcap ":                         only,
		"dump --opcode write,n":                  "write,nak " + only,
		"peer r":                                 "raw read " + only,
		"sim r":                                  "ring random reduce reducescatterblock " + only,
		"sim --flows ":                           files,
	} {
		assert.Equal(t, want, complete(t, line), "%q", line)
	}
}

func TestEveryOfferedValueIsAccepted(t *testing.T) {
	offered := map[string]bool{}
	eachCommand(rootCommand(), func(cmd *cobra.Command) {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			values, _ := completionOf(flag)(cmd, nil, "")
			for _, value := range values {
				if offered[flag.Name] = true; !strings.HasSuffix(value, ":") {
					assert.NoError(t, flag.Value.Set(value), "%s --%s", cmd.Name(), flag.Name)
				}
			}
		})
	})
	assert.Equal(t, keys(flagValues), keys(offered))
}

// Each script loads the completion as docs/install.md says, and asks what a tab would do to $LINE.
func TestShellsComplete(t *testing.T) {
	testenv.Slow(t)
	const library = "/usr/share/bash-completion/bash_completion"
	for _, shell := range []struct{ name, needs, script string }{
		{"bash", library, `. ` + library + `; source <(verbena completion bash)
			COMP_LINE=$LINE COMP_POINT=${#LINE} COMP_WORDS=($LINE) COMP_CWORD=3; __start_verbena; echo "${COMPREPLY[@]}"`},
		{"fish", "/", `verbena completion fish | source; complete -C $LINE`},
		{"zsh", "/", `zmodload zsh/zpty; zpty z zsh -fi
			zpty -w z 'autoload -U compinit; compinit -Du; source <(verbena completion zsh); echo rea""dy'; zpty -r z seen '*ready*'
			zpty -wn z $LINE$'\t'; zpty -r z seen '*cp*'; zpty -d z; echo $seen`},
	} {
		t.Run(shell.name, func(t *testing.T) {
			path, err := exec.LookPath(shell.name)
			if _, errStat := os.Stat(shell.needs); err != nil || errStat != nil {
				t.Skip(errors.Join(err, errStat))
			}
			j := newCommand(t, "-c", shell.script)
			j.Path, j.Args[0] = path, shell.name
			j.Env = []string{"PATH=" + filepath.Dir(verbena) + ":" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "LINE=verbena run --wire iwarp-t"}
			o := j.run()
			assert.Contains(t, o.stdout, "iwarp-tcp", o.stderr)
		})
	}
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	eachCommand(rootCommand(), func(cmd *cobra.Command) {
		if cmd.HasParent() && cmd.Parent().Name() == "completion" {
			return // cobra has written those into each shell's help
		}
		assert.Contains(t, cmd.Example, cmd.CommandPath())
		for line := range strings.Lines(cmd.Example) {
			_, line, _ = strings.Cut(line, "verbena ")
			sub, args, err := rootCommand().Find(strings.Fields(line))
			require.NoError(t, err, line)
			if sub.DisableFlagParsing {
				args = respell(sub.Flags(), args)
			}
			assert.NoError(t, sub.Flags().Parse(args), line)
		}
	})
}

func TestVersionNamesTheReleaseAndTheCommit(t *testing.T) {
	assert.Regexp(t, `^verbena version \S+, go`, execute(t, "--version"))
	info := &debug.BuildInfo{GoVersion: "go1.26.0", Main: debug.Module{Version: "v1.2.3"}, Settings: []debug.BuildSetting{{Key: "vcs.revision", Value: "c0ffee"}}}
	assert.Regexp(t, `^v1.2.3, commit c0ffee, go1.26.0 \w+/\w+$`, version(info))
}
