package kernel_test

import (
	"fmt"
	"log"

	"github.com/verbena-mpi/verbena/offload/kernel"
)

func ExampleFor() {
	greater, err := kernel.For(kernel.Max, kernel.Uint8)
	if err != nil {
		log.Fatal(err)
	}
	a, b := []byte{1, 5, 3}, []byte{4, 2, 6}
	greater.Apply(a, a, b)
	fmt.Printf("%d\n", a)
	// Output: [4 5 6]
}

// A sum that saturates.
func ExampleOf() {
	sum := kernel.Of(func(a, b uint8) uint8 { return a + min(b, 255-a) })
	a, b := []byte{1, 200}, []byte{2, 100}
	sum.Apply(a, a, b)
	fmt.Printf("%d\n", a)
	// Output: [3 255]
}
