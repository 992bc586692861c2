package crc

// A Kernel is one implementation of the package.
type Kernel struct {
	Name      string
	Update    func(state uint32, p []byte) uint32
	Copy      func(state uint32, dst, src []byte) uint32
	Multiply3 func(a, b, c uint32) uint32
}

// Kernels lists those that this CPU can run, with the plain one first.
var Kernels = []Kernel{{"portable", updatePortable, copyPortable, multiply3Portable}}
