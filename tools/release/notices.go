package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var noticeName = regexp.MustCompile(`^(LICEN[CS]E|COPYING|NOTICE|PATENTS)`)

// notices returns the licences of Go and of the modules, which must accompany a program that links them.
func notices(modules []string) (text []byte, err error) {
	slices.Sort(modules)
	dirs, err := output(nil, "go", append([]string{"list", "-m", "-f", "{{.Path}} {{.Dir}}"}, slices.Compact(modules)...)...)
	if err != nil {
		return nil, err
	}
	goRoot, err := output(nil, "go", "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	for line := range strings.SplitSeq("Go "+goRoot+"\n"+dirs, "\n") {
		name, dir, _ := strings.Cut(line, " ")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return !noticeName.MatchString(e.Name()) })
		if len(entries) == 0 {
			return nil, fmt.Errorf("%s has no licence in %s", name, dir)
		}
		for _, entry := range entries {
			content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "==== %s: %s ====\n\n%s\n", name, entry.Name(), content)
		}
	}
	return text, nil
}
