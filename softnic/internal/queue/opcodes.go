package queue

import "github.com/verbena-mpi/verbena/verbs"

type opcodeSet uint16

const (
	atomics  opcodeSet = 1<<verbs.FetchAdd | 1<<verbs.CompareSwap
	sends    opcodeSet = 1<<verbs.Send | 1<<verbs.SendWithImm
	writes   opcodeSet = 1<<verbs.Write | 1<<verbs.WriteWithImm
	outbound           = sends | writes | 1<<verbs.SendWithInvalidate | 1<<verbs.WriteRecord
	reliable opcodeSet = 1<<verbs.WriteRecord - 1
)

func (s opcodeSet) has(opcode verbs.Opcode) bool { return s>>opcode&1 != 0 }

var opcodesByType = [...]opcodeSet{
	verbs.RC: reliable, verbs.UC: sends | writes | 1<<verbs.LocalInvalidate, verbs.UD: sends | 1<<verbs.WriteRecord, verbs.RD: reliable,
}

var opcodesByFeature = map[verbs.Features]opcodeSet{
	verbs.HasImmediate: 1 << verbs.WriteWithImm, verbs.HasSendImmediate: 1 << verbs.SendWithImm,
	verbs.HasAtomics: atomics, verbs.HasWriteRecord: 1 << verbs.WriteRecord,
}

func opcodesOf(t verbs.QPType, features verbs.Features) opcodeSet {
	set := opcodesByType[t]
	for feature, opcodes := range opcodesByFeature {
		if !features.Has(feature) {
			set &^= opcodes
		}
	}
	return set
}
