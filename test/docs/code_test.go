package docs

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var comment = regexp.MustCompile(`(?m)(^|\s)//.*`)

// statements returns the lines of Go code, without comments or alignment.
func statements(code string) (lines []string) {
	for text := range strings.Lines(comment.ReplaceAllString(code, "$1")) {
		if words := strings.Fields(text); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return lines
}

func isExampleTest(name string) bool {
	return strings.HasPrefix(path.Base(name), "example") && isTest(name)
}

func isTest(name string) bool { return strings.HasSuffix(name, "_test.go") }

func TestCodeIsQuotedFromExamples(t *testing.T) {
	sources := map[string][]string{}
	for _, name := range goFiles(t, ".") {
		if strings.HasPrefix(name, "examples/") || isExampleTest(name) {
			sources[name] = statements(read(t, name))
		}
	}
	for _, p := range manual(t) {
		for _, b := range p.blocks {
			if b.language != "go" {
				continue
			}
			excerpt, nearest, most := statements(b.text()), "every example", 0
			for name, source := range sources {
				if n := quoted(excerpt, source); n > most {
					nearest, most = name, n
				}
			}
			if most < len(excerpt) {
				t.Errorf("%v: %s lacks %q", b.fence, nearest, excerpt[most])
			}
		}
	}
}

var private = regexp.MustCompile(`^(examples|test|tools)/|(^|/)(internal|testdata)/`)

func TestPublicPackagesHaveAnOverviewAndExamples(t *testing.T) {
	set, packages := token.NewFileSet(), map[string][]*ast.File{}
	for _, name := range slices.DeleteFunc(goFiles(t, "."), private.MatchString) {
		mode := parser.ParseComments | parser.ImportsOnly
		source := read(t, name)
		if strings.Contains(source, "\nfunc Example") {
			mode = parser.ParseComments
		}
		file, err := parser.ParseFile(set, name, source, mode|parser.SkipObjectResolution)
		require.NoError(t, err)
		packages[path.Dir(name)] = append(packages[path.Dir(name)], file)
	}
	require.Contains(t, packages, "mpi")
	for dir, files := range packages {
		examples := doc.Examples(files...)
		p, err := doc.NewFromFiles(set, files, dir)
		require.NoError(t, err)
		assert.Regexp(t, "^Package "+p.Name+" ", p.Doc, dir)
		assert.NotEmpty(t, examples, "%s has no example", dir)
		for _, example := range examples {
			// go test runs only those that state their output. One that needs a testing.T cannot.
			assert.True(t, example.Output != "" || slices.Contains(p.Imports, "testing"), "Example%s of %s is not run", example.Name, dir)
		}
	}
}
