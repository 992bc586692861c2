package test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/verbena-mpi/verbena/"

// libraries says which other trees each public tree may import. All may import the top-level internal.
var libraries = map[string][]string{
	"mpi":     {"coll", "mpidev", "softnic", "offload", "udp", "verbs"},
	"rpc":     {"mpidev", "softnic", "udp", "verbs"},
	"router":  {"mpi"},
	"coll":    {"offload"},
	"mpidev":  {"offload", "verbs"},
	"iwarp":   {"udp", "verbs"},
	"softnic": {"iwarp", "udp", "offload", "verbs"},
	"offload": {"verbs"},
	"layers":  nil,
	"udp":     nil,
	"verbs":   nil,
}

// mayImport reports whether a tree may import a package, given by its path within the module.
func mayImport(tree, pkg string) bool {
	target := treeOf(pkg)
	switch tree {
	case "tools", "test":
		return true
	case "examples":
		_, public := libraries[target]
		return target == tree || public && !slices.Contains(strings.Split(pkg, "/"), "internal")
	}
	return target == tree || target == "internal" || slices.Contains(libraries[tree], target)
}

func treeOf(name string) string {
	tree, _, _ := strings.Cut(name, "/")
	return tree
}

// sourceImports returns the imports of every Go file in the module, whatever its build constraints.
func sourceImports(t *testing.T) map[string][]string {
	root, imports := os.DirFS(".."), map[string][]string{}
	require.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case path.Ext(name) != ".go":
			return nil
		}
		source, err := fs.ReadFile(root, name)
		require.NoError(t, err)
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
		require.NoError(t, err)
		imports[name] = nil
		for _, spec := range file.Imports {
			pkg, err := strconv.Unquote(spec.Path.Value)
			require.NoError(t, err)
			imports[name] = append(imports[name], pkg)
		}
		return nil
	}))
	require.Contains(t, imports["examples/cg/main.go"], module+"mpi")
	return imports
}

func TestTreesImportOnlyTheLayersBelowThem(t *testing.T) {
	for file, imports := range sourceImports(t) {
		if strings.HasSuffix(file, "_test.go") {
			continue
		}
		tree := treeOf(file)
		if !slices.Contains([]string{"tools", "test", "examples", "internal"}, tree) {
			assert.Contains(t, libraries, tree, "%s is in a tree that has no row", file)
		}
		for _, imported := range imports {
			if pkg, ours := strings.CutPrefix(imported, module); ours {
				assert.True(t, mayImport(tree, pkg), "%s may not import %s", file, pkg)
			}
		}
	}
}

func TestNothingNeedsCgo(t *testing.T) {
	for file, imports := range sourceImports(t) {
		assert.NotContains(t, imports, "C", file)
	}

	// With cgo off, go list would hide the files that need it. The standard library does without.
	list := exec.CommandContext(t.Context(), "go", "list", "-buildvcs=false", "-deps", "-test",
		"-f", "{{if and .CgoFiles (not .Standard)}}{{.ImportPath}}{{end}}", module+"...")
	list.Env, list.Stderr = append(os.Environ(), "CGO_ENABLED=1"), t.Output()
	dependencies, err := list.Output()
	require.NoError(t, err)
	assert.Empty(t, strings.Fields(string(dependencies)), "these use cgo")
}
