package half_test

import (
	"fmt"

	"github.com/verbena-mpi/verbena/offload/half"
)

// Float16 has more digits, and BFloat16 the range of a float32.
func Example() {
	for _, f := range []float32{1025, 1 << 17} {
		fmt.Println(half.ToFloat16(f).Float32(), half.ToBFloat16(f).Float32())
	}
	// Output:
	// 1025 1024
	// +Inf 131072
}
