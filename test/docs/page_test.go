package docs

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const rootDir = "../.."

var root = os.DirFS(rootDir)

// A line is one of a page, and knows its place.
type line struct {
	page   string
	number int
	text   string
}

func (l line) String() string { return fmt.Sprintf("%s:%d", l.page, l.number) }

// A block is what a pair of fences holds.
type block struct {
	fence    line
	language string
	lines    []line
	adjoins  bool // no prose parts it from the one before
}

func (b *block) text() (text string) {
	for _, l := range b.lines {
		text += l.text + "\n"
	}
	return text
}

type page struct {
	name   string
	prose  []line
	blocks []*block
}

func readPage(t *testing.T, name string) page {
	p := page{name: name}
	var open *block
	adjoins := false
	for i, text := range strings.Split(read(t, name), "\n") {
		l := line{name, i + 1, text}
		switch language, isFence := strings.CutPrefix(strings.TrimSpace(text), "```"); {
		case isFence && open == nil:
			open = &block{fence: l, language: language, adjoins: adjoins}
		case isFence:
			p.blocks, open, adjoins = append(p.blocks, open), nil, true
		case open != nil:
			open.lines = append(open.lines, l)
		case text != "":
			p.prose, adjoins = append(p.prose, l), false
		}
	}
	require.Nil(t, open, "%s ends inside a block", name)
	return p
}

func manual(t *testing.T) (pages []page) {
	for _, name := range slices.Concat(glob(t, "*.md"), glob(t, "docs/*.md")) {
		pages = append(pages, readPage(t, name))
	}
	require.Greater(t, len(pages), 1)
	return pages
}

func read(t *testing.T, name string) string {
	content, err := fs.ReadFile(root, name)
	require.NoError(t, err)
	return string(content)
}

func glob(t *testing.T, pattern string) []string {
	names, err := fs.Glob(root, pattern)
	require.NoError(t, err)
	return names
}

// goFiles returns the names of those in a directory and below it.
func goFiles(t *testing.T, dir string) (names []string) {
	require.NoError(t, fs.WalkDir(root, dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && name != "." && strings.HasPrefix(entry.Name(), ".") && entry.IsDir() {
			return fs.SkipDir
		}
		if strings.HasSuffix(name, ".go") {
			names = append(names, name)
		}
		return err
	}))
	return names
}

// quoted returns how many of the excerpt's first lines the source has, in their order.
func quoted(excerpt, source []string) (n int) {
	for _, text := range source {
		if n < len(excerpt) && text == excerpt[n] {
			n++
		}
	}
	return n
}
