package docs

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/test/internal/proc"
)

var programs = proc.NewPrograms("./tools/verbena")

func TestMain(m *testing.M) { programs.Main(m, "verbena-docs-") }

// others are the programs of others that the manual uses. A line that starts with anything else is taken for misplaced output.
var others = []string{"dot", "echo", "export", "git", "kubectl", "mpiexec", "openssl", "source", "srun", "ssh-copy-id", "tar", "tcpdump", "tshark", "umask"}

var (
	word   = regexp.MustCompile(`#.*|[<>]\(?|[|&;()]+|(?:'[^']*'|"[^"]*"|[^\s|&;()<>])+`)
	quotes = regexp.MustCompile(`'([^']*)'|"([^"]*)"`)
	prefix = regexp.MustCompile(`^(\w+=.*|sudo|exec)$`)
	// Prose may end a command with a flag that lacks its value.
	spanCommand = regexp.MustCompile(`^verbena (.* )?[^- ]\S*$`)
	testFlag    = regexp.MustCompile(`^-(run|bench|fuzz|list)$`)
	noTest      = regexp.MustCompile(`^(-|\^\$|[A-Z]+)$`) // or a placeholder
	testHeader  = regexp.MustCompile(`(?m)^func ((?:Test|Benchmark|Fuzz|Example)\w*)`)
)

// split returns the words of each simple command of a line, without its variables and redirections.
func split(text string) (commands [][]string) {
	var words []string
	redirected := false
	for _, w := range append(word.FindAllString(text, -1), ";") {
		switch {
		case w == "<" || w == ">":
			redirected = true
		case redirected, w[0] == '#', words == nil && prefix.MatchString(w):
			redirected = false
		case !strings.ContainsAny(w[:1], "|&;()<>"):
			words = append(words, quotes.ReplaceAllString(w, "$1$2"))
		case words != nil:
			commands, words = append(commands, words), nil
		}
	}
	return commands
}

// commands returns the lines of a block of commands, with those that are continued joined.
func (b *block) commands() (lines []line) {
	// The walk-through is one script, which test/capture runs.
	if b.language != "" && b.language != "sh" || b.fence.page == "docs/walkthrough.md" && b.language == "sh" {
		return nil
	}
	for _, l := range b.lines {
		if n := len(lines) - 1; n >= 0 && strings.HasSuffix(lines[n].text, `\`) {
			lines[n].text = strings.TrimSuffix(lines[n].text, `\`) + l.text
		} else {
			lines = append(lines, l)
		}
	}
	return lines
}

func TestCommandsParse(t *testing.T) {
	for _, p := range manual(t) {
		for _, b := range p.blocks {
			for _, l := range b.commands() {
				for _, words := range split(l.text) {
					checkCommand(t, l, words)
				}
			}
		}
		for _, l := range p.prose {
			for _, match := range span.FindAllStringSubmatch(l.text, -1) {
				if spanCommand.MatchString(match[1]) {
					checkCommand(t, l, split(match[1])[0])
				}
			}
		}
	}
}

func checkCommand(t *testing.T, at line, words []string) {
	launcher := slices.IndexFunc(words, func(w string) bool { return path.Base(w) == "verbena" })
	switch {
	case words[0] == "go":
		checkGo(t, at, words)
		if words[1] != "run" {
			return
		}
	case launcher != 0 && !strings.Contains(words[0], "/") && !slices.Contains(others, words[0]):
		t.Errorf("%v: %q is no known program; output belongs in a block of text", at, words[0])
		return
	}
	for _, w := range words {
		if strings.HasPrefix(w, "./examples/") {
			checkExists(t, at, w)
		}
	}
	if launcher >= 0 && launcher+1 < len(words) {
		// With --help after the subcommand, it parses every flag and then does nothing.
		o := programs.Command(t, "verbena", slices.Insert(slices.Clone(words[launcher+1:]), 1, "--help")...).Run()
		assert.Zero(t, o.Status, "%v: %s", at, o.Stderr)
	}
}

// checkGo checks that a go command's packages exist, and the tests that it chooses.
func checkGo(t *testing.T, at line, words []string) {
	var tests []string
	for _, w := range words {
		dir := path.Clean(strings.TrimSuffix(w, "..."))
		if !strings.HasPrefix(w, "./") || !checkExists(t, at, dir) {
			continue
		}
		if words[1] != "test" {
			return // what follows may be the program's
		}
		for _, name := range goFiles(t, dir) {
			if isTest(name) && slices.ContainsFunc(words, testFlag.MatchString) {
				for _, match := range testHeader.FindAllStringSubmatch(read(t, name), -1) {
					tests = append(tests, match[1])
				}
			}
		}
	}
	for i, w := range words[1:] {
		if top, _, _ := strings.Cut(w, "/"); testFlag.MatchString(words[i]) && !noTest.MatchString(top) {
			assert.True(t, slices.ContainsFunc(tests, regexp.MustCompile(top).MatchString), "%v: nothing matches %s %s", at, words[i], w)
		}
	}
}

func checkExists(t *testing.T, at line, name string) bool {
	_, err := fs.Stat(root, path.Clean(name))
	return assert.NoError(t, err, at)
}
