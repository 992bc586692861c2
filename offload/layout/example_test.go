package layout_test

import (
	"fmt"
	"log"

	"github.com/verbena-mpi/verbena/offload/layout"
)

// The second column of a matrix with three rows of four bytes.
func ExampleRegular() {
	matrix := []byte("abcd" + "efgh" + "ijkl")
	column, err := layout.Regular(1, 1, layout.Dim{Count: 3, Stride: 4})
	if err != nil {
		log.Fatal(err)
	}
	packed := make([]byte, column.Size())
	column.Pack(packed, matrix, 0)
	column.Unpack(matrix, 0, []byte("123"))
	fmt.Printf("%s %s\n", packed, matrix)
	// Output: bfj a1cde2ghi3kl
}
