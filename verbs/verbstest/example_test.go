package verbstest_test

import (
	"testing"

	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/verbstest"
)

func ExamplePair() {
	var t *testing.T               // that of a test
	var first, second verbs.Device // the devices under test
	a, b := verbstest.Pair(verbstest.NewNode(t, first), verbstest.NewNode(t, second))
	for _, size := range verbstest.BoundarySizes(first.Limits().MTU) {
		a.Transfer(b, size)
	}
	a.Succeed(verbs.SendWR{Opcode: verbs.Read, Buf: make([]byte, 8), RKey: b.Register(verbstest.Bytes(1, 8), verbs.RemoteRead)})
}
