package bench

import (
	"fmt"
	"slices"
	"strings"

	"github.com/verbena-mpi/verbena/internal/units"
)

// Sizes are message sizes in bytes. As a flag they read like "8,1000,4K:1M", where a range doubles.
type Sizes []int

// Set replaces the sizes with those of a flag.
func (s *Sizes) Set(text string) error {
	*s = nil
	for item := range strings.SplitSeq(text, ",") {
		first, last, isRange := strings.Cut(item, ":")
		if !isRange {
			last = first
		}
		low, err := parseSize(first)
		if err != nil {
			return err
		}
		high, err := parseSize(last)
		if err != nil {
			return err
		}
		if low > high {
			return fmt.Errorf("the range %s runs backwards", item)
		}
		*s = append(*s, doubling(low, high)...)
	}
	return nil
}

// String is empty, as a sweep is too long to show as a flag's default.
func (*Sizes) String() string { return "" }

// Type names the flag's value.
func (*Sizes) Type() string { return "sizes" }

func parseSize(text string) (int, error) {
	size, err := units.ParseSize(text)
	if err != nil || size > maxBuffer {
		return 0, fmt.Errorf("%q is not a size from 0 to 1G, such as 8 or 64K", text)
	}
	return int(size), nil
}

func doubling(low, high int) Sizes {
	sizes := Sizes{low}
	for size := low; size < high && size <= high/2; {
		size = max(2*size, 1)
		sizes = append(sizes, size)
	}
	return sizes
}

// keep returns the sizes that fit.
func keep(sizes []int, fits func(size int) bool) []int {
	return slices.DeleteFunc(slices.Clone(sizes), func(size int) bool { return !fits(size) })
}
