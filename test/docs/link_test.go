package docs

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	span        = regexp.MustCompile("`([^`]+)`")
	heading     = regexp.MustCompile(`^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors returns those that GitHub gives the page's headings.
func (p page) anchors() (anchors []string) {
	seen := map[string]int{}
	for _, l := range p.prose {
		if match := heading.FindStringSubmatch(l.text); match != nil {
			anchor := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
			if seen[anchor]++; seen[anchor] > 1 {
				anchor = fmt.Sprint(anchor, "-", seen[anchor]-1)
			}
			anchors = append(anchors, anchor)
		}
	}
	return anchors
}

func TestLinksResolve(t *testing.T) {
	for _, p := range manual(t) {
		for _, l := range p.prose {
			for _, match := range link.FindAllStringSubmatch(span.ReplaceAllString(l.text, ""), -1) {
				if strings.Contains(match[1], "://") {
					continue
				}
				target, anchor, _ := strings.Cut(match[1], "#")
				name := p.name
				if target != "" {
					name = path.Join(path.Dir(p.name), target)
				}
				if _, err := fs.Stat(root, name); assert.NoError(t, err, l) && anchor != "" {
					assert.True(t, slices.Contains(readPage(t, name).anchors(), anchor), "%v: %s has no heading for #%s", l, name, anchor)
				}
			}
		}
	}
}
