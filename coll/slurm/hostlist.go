package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// These bound the names in one file, and the work of making them, as a few bytes can stand for any number.
const (
	maxNames    = 1 << 20
	maxName     = 255 // bytes, as in the DNS
	maxBrackets = 8   // pairs in a name
)

var (
	errTooMany  = fmt.Errorf("there are more than %d names", maxNames)
	errTooLong  = fmt.Errorf("a name has more than %d bytes, or more than %d pairs of brackets", maxName, maxBrackets)
	errBrackets = errors.New("the brackets do not match")

	// A term is one item of a list. Commas within its brackets do not end it.
	term     = lazily(`(?:\[[^\[\]]*\]|[^,\s])+`)
	numbered = lazily(`^(\d{1,18})(?:-(\d{1,18}))?$`)
)

// lazily keeps compiling out of the start of every rank, of which few read a file.
func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// Expand returns the names that a list such as "login,rack[1-2]n[01-16,20]" stands for, up to 1,048,576 of them.
func Expand(list string) ([]string, error) { return expand(list, maxNames) }

// expand is Expand for no more than limit names.
func expand(list string, limit int) (names []string, err error) {
	for _, text := range term().FindAllString(list, -1) {
		some, err := expandTerm(text, limit-len(names))
		if err != nil {
			return nil, fmt.Errorf("in %.60q, %w", text, err)
		}
		names = append(names, some...)
	}
	return names, nil
}

func expandTerm(text string, limit int) ([]string, error) {
	if limit < 1 {
		return nil, errTooMany
	}
	prefix, rest, opened := strings.Cut(text, "[")
	ranges, rest, closed := strings.Cut(rest, "]")
	if opened != closed || strings.Contains(prefix, "]") || strings.Contains(ranges, "[") {
		return nil, errBrackets
	}
	if len(prefix) > maxName || strings.Count(text, "[") > maxBrackets {
		return nil, errTooLong
	}
	if !opened {
		return []string{text}, nil
	}
	suffixes, err := expandTerm(rest, limit)
	if err != nil {
		return nil, err
	}
	var names []string
	for item := range strings.SplitSeq(ranges, ",") {
		first, last, width, err := parseRange(strings.TrimSpace(item))
		if err != nil {
			return nil, err
		}
		if last-first >= int64((limit-len(names))/len(suffixes)) {
			return nil, errTooMany
		}
		for n := first; n <= last; n++ {
			for _, suffix := range suffixes {
				name := fmt.Sprintf("%s%0*d%s", prefix, width, n, suffix)
				if len(name) > maxName {
					return nil, errTooLong
				}
				names = append(names, name)
			}
		}
	}
	return names, nil
}

// parseRange reads N or FIRST-LAST. Numbers are padded to the width of the first.
func parseRange(text string) (first, last int64, width int, err error) {
	ends := numbered().FindStringSubmatch(text)
	if ends == nil {
		return 0, 0, 0, fmt.Errorf("%q is not a number or a range such as 01-16", text)
	}
	first, _ = strconv.ParseInt(ends[1], 10, 64) // 18 digits fit
	last, _ = strconv.ParseInt(cmp.Or(ends[2], ends[1]), 10, 64)
	if first > last {
		return 0, 0, 0, fmt.Errorf("the range %s runs backwards", text)
	}
	return first, last, len(ends[1]), nil
}
